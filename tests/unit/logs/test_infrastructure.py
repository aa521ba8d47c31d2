import pytest

from tests.support.logs import job, progress, read, sample

NETWORK = "the network or a registry was unavailable"
RETRY = "WARNING: Retrying after 'Temporary failure in name resolution'"


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("##[error]The runner has received a shutdown signal.", "the runner was lost"),
        ("OSError: [Errno 28] No space left on device", "the disk was full"),
        ("toomanyrequests: You have reached your pull rate limit.", "a rate limit was reached"),
        ("run.sh: line 1:  2041 Killed   make", "the runner ran out of memory"),
        ("npm error code ECONNRESET\nnpm error network aborted", NETWORK),
        (f"{RETRY}\nERROR: No matching distribution found for shop", NETWORK),
        ("fatal: unable to access 'x': The requested URL returned error: 503", NETWORK),
    ],
)
def test_infrastructure_is_recognised(output, reason):
    assert read(job(output)).infrastructure == reason


@pytest.mark.parametrize(
    "log",
    [
        job(f"{sample('pytest')}\nNo space left on device"),
        job(f"{sample('rustc')}\n{RETRY}"),
        job(f"{RETRY}\nKeyError: 'net'"),
        job(f"{RETRY}\nSuccessfully installed shop\nThe changelog has no entry"),
        job(f"{RETRY}\n{progress(100)}The changelog has no entry"),
        job("The changelog has no entry", set_up=RETRY),
        job("Error: connect ETIMEDOUT 127.0.0.1:5432"),
        job("ERROR: No matching distribution found for shpo"),
    ],
    ids=range(8),
)
def test_trouble_that_does_not_explain_the_failure_is_not_blamed(log):
    assert read(log).infrastructure is None
