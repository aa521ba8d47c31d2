"""Input past a stated limit, through the whole service."""

from tests.support.fleet import flaws_of


def test_a_repository_over_the_limit_is_refused_before_any_fetch_or_model_request(fleet):
    fleet.start(max_repository_mb=1)
    repo = fleet.repository()
    repo.size_kb = 1025
    fleet.github.calls.clear()
    issue = fleet.ask(repo)
    fleet.settle()

    (comment,) = issue.bot_comments
    assert "over 1 MB" in comment.body
    assert "DRAFTHAND_MAX_REPOSITORY_MB" in comment.body
    assert "git/fetch" not in {call.operation for call in fleet.github.calls}
    assert fleet.model.requests == []


def test_the_longest_issue_that_github_takes_reaches_the_model_with_both_ends(fleet):
    fleet.start()
    repo = fleet.repository()
    body = f"It begins here. {'filler ' * 9000}It ends here."
    issue = repo.person("maintainer", "write").opens_issue("Long", body, labels=["drafthand"])
    fleet.settle()

    text = fleet.model.requests[0].text
    assert "It begins here." in text
    assert "It ends here." in text
    assert len("filler ") * text.count("filler ") <= 24_000
    assert flaws_of(repo, issue) == {}
