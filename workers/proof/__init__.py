"""Proves or refutes a patch by running the repository's checks. docs/proof.md has the rules.

Start at `prove`, which makes one `experiment` for each check. An experiment:

1. runs the final tree whole: `final_run`, with `jest_listing`, `long_suite` and `durations`;
2. splits the patch into source and judge: `judge`, with `inner_judge`, `silencers`, `tampering`;
3. chooses what runs on the other trees: `other_sides`, with `changed_tests`, `named_tests`,
   `related_tests`, `old_failures`, `shared_changes` and `loading`;
4. runs that (`side_runs`, `runs`), tabulates it (`sides`), and compares (`comparison`);
5. repeats what differs (`confirmation`), and takes out what only seems a fix (`decoys`,
   `partial_fix`).

`newer_syntax` asks the project's compiler about a file that our grammar refuses.
`type_tests` shows a fix that only a type checker can see.
`head_start` begins some of those runs early, on an idle core. `earlier_runs` spares some.
`hunks` then finds the changes that no test needs. `written_tests`, `source_use` and `old_commits`
serve reproductions and reviews, which have a test and no fix.
"""
