from workers.github.models import CheckRun


def test_a_check_run_of_an_app_that_an_enterprise_owns_is_read():
    app = {"id": 5, "slug": "ci", "owner": {"id": 1, "slug": "acme-corp", "name": "Acme"}}
    run = CheckRun.model_validate({"id": 1, "name": "test", "head_sha": "a" * 40, "app": app})

    assert run.app.owner.login == "acme-corp"
