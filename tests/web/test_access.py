"""Who sees what."""

import time

import httpx
import pytest

from bot.web.pages import access
from tests.support.site import run_ids
from workers.store.records import DailySpend
from workers.store.spend import today
from workers.store.threads import ensure_repository


@pytest.fixture
def repo(site, member):
    return site.repository(member, private=False)


@pytest.fixture
def run(site, repo):
    site.add(DailySpend(day=today(), repository_id=repo.id, usd=7))
    return site.add_run(repo.id, "A private title", pull_state="merged")


def test_a_signed_out_visitor_gets_the_same_page_everywhere(site, run):
    visitor = site.visitor()
    paths = ("/runs", "/overview", f"/runs/{run.id}", f"/runs/{run.id}/patch", "/runs/missing")
    answers = [visitor.get(path) for path in paths]
    assert {answer.status_code for answer in answers} == {401}
    pages = {a.text.replace(p.replace("/", "%2F"), "") for a, p in zip(answers, paths, strict=True)}
    assert len(pages) == 1
    assert "private title" not in pages.pop()


def test_a_public_repository_s_runs_leave_no_trace_for_a_user_of_another(site, member):
    own = site.repository(f"{member}-b")
    site.add_run(own.id)
    neighbour = site.signed_in(f"{member}-b")
    paths = ("/runs", "/overview", "/runs?q=private", "/runs?result=unverified")
    before = [neighbour.get(path).text for path in paths]

    repo = site.repository(member, private=False)
    run = site.add_run(repo.id, "A private title", pull_state="merged")
    site.add(DailySpend(day=today(), repository_id=repo.id, usd=7))
    neighbour = site.signed_in(f"{member}-b")

    assert [neighbour.get(path).text for path in paths] == before
    for path in ("/runs/{}", "/runs/{}/patch", "/runs?after={}", "/overview?repository={}"):
        missing = neighbour.get(path.format("missing"))
        for name in (run.id, repo.full_name.replace("/", "%2F" if "?" in path else "")):
            real = neighbour.get(path.format(name))
            assert real.status_code == missing.status_code
            assert real.text.replace(name, "missing") == missing.text
    assert run_ids(site.signed_in(member).get("/runs")) == [run.id]


def test_a_local_run_is_never_shown(site, repo, member):
    with site.database.write() as session:
        ensure_repository(session, -repo.id, repo.installation.id, repo.full_name)
    run = site.add_run(-repo.id)
    viewer = site.signed_in(member)
    assert viewer.get(f"/runs/{run.id}").status_code == 404
    assert run_ids(viewer.get("/runs")) == []


def test_github_is_asked_again_after_a_short_time(site, repo, run, member, monkeypatch):
    viewer = site.signed_in(member)
    assert viewer.get(f"/runs/{run.id}").status_code == 200
    repo.person(member, None)
    calls = len(site.github.calls)
    assert viewer.get(f"/runs/{run.id}").status_code == 200
    assert len(site.github.calls) == calls

    monkeypatch.setattr(access, "RECHECK_SECONDS", 0)
    site.github.faults.fail("apps/list-installations-for-authenticated-user")
    assert viewer.get(f"/runs/{run.id}").status_code == 503
    assert viewer.get(f"/runs/{run.id}").status_code == 404
    site.github.world.user_tokens.clear()
    assert viewer.get(f"/runs/{run.id}").status_code == 401


def test_a_sign_in_begun_at_one_process_ends_at_another_and_holds_at_both(site, run, member):
    second, viewer = site.start_server(public_url=site.url), site.visitor()
    back = site.authorize(viewer, member, then=f"/runs/{run.id}")
    arrival = viewer.get(back.replace(site.url, second))
    assert arrival.headers["location"] == f"{site.url}/runs/{run.id}"
    for server in (site.url, second):
        assert "A private title" in viewer.get(f"{server}/runs/{run.id}").text
    cookie = arrival.headers.get_list("set-cookie")[-1]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie

    viewer.post("/auth/sign-out")
    assert viewer.get("/runs").status_code == 401


def test_behind_https_the_cookie_is_secure(site):
    server = site.start_server(public_url="https://bot.example.com")
    begun = site.visitor().get(f"{server}/auth/sign-in")
    assert begun.headers["set-cookie"].startswith("__Host-")
    assert "Secure" in begun.headers["set-cookie"]
    assert httpx.URL(begun.headers["location"]).params["code_challenge_method"] == "S256"


def test_a_code_is_good_only_in_the_browser_that_asked(site, repo, member):
    first, second = site.visitor(), site.visitor()
    back = httpx.URL(site.authorize(first, member))
    assert second.get(back).status_code == 400
    own_state = httpx.URL(site.authorize(second, member)).params["state"]
    assert second.get(back).status_code == 400
    assert "bad_verification_code" in second.get(back.copy_set_param("state", own_state)).text
    assert "cancelled" in first.get(back.copy_remove_param("code")).text
    assert second.get("/runs").status_code == 401


@pytest.mark.parametrize("then", ["https://example.com", "@example.com", "//example.com"])
def test_a_sign_in_leads_only_to_this_server(site, repo, member, then):
    viewer = site.visitor()
    arrival = viewer.get(site.authorize(viewer, member, then))
    assert arrival.headers["location"].startswith(f"{site.url}/")


def test_a_changed_or_old_cookie_is_signed_out(site, repo, member, monkeypatch):
    viewer = site.signed_in(member)
    cookie = viewer.cookies["drafthand"].strip('"')
    for changed in (cookie[:40] + cookie[40:60][::-1] + cookie[60:], "x", ""):
        answer = site.visitor().get("/runs", headers={"cookie": f"drafthand={changed}"})
        assert answer.status_code == 401
    later = time.time() + 9 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert viewer.get("/runs").status_code == 401
