"""Installing the App, taking it away, and moving repositories."""

from collections.abc import Sequence

from bot.demo.github.accounts import Installation, User
from bot.demo.github.records import Repository
from bot.demo.github.shapes.accounts import installation_json, repository_summary, user_json
from bot.demo.github.world import World


def ensure_access(world: World, repository: Repository) -> Installation:
    """Give the App the repository without a word to it."""
    installation = world.installation_on(repository.owner) or Installation(
        **world.fresh(), account=repository.owner, permissions=dict(world.app.permissions)
    )
    world.installations[installation.id] = installation
    installation.repository_ids.add(repository.id)
    return installation


def install(world: World, repositories: Sequence[Repository], sender: User) -> Installation:
    """The repositories belong to one account."""
    is_first = world.installation_on(repositories[0].owner) is None
    for repository in repositories:
        installation = ensure_access(world, repository)
    if is_first:
        _tell(world, installation, "created", sender)
    else:
        _tell_selection(world, installation, "added", repositories, sender)
    return installation


def remove(world: World, installation: Installation, repository: Repository, sender: User) -> None:
    installation.repository_ids.remove(repository.id)
    _tell_selection(world, installation, "removed", [repository], sender)


def set_suspended(world: World, installation: Installation, sender: User, suspended: bool) -> None:
    installation.suspended_at = world.now() if suspended else None
    _tell(world, installation, "suspend" if suspended else "unsuspend", sender)


def uninstall(world: World, installation: Installation, sender: User) -> None:
    del world.installations[installation.id]
    _tell(world, installation, "deleted", sender)


def rename(world: World, repository: Repository, name: str, sender: User) -> None:
    changes = {"repository": {"name": {"from": repository.name}}}
    repository.name = name
    world.host(repository)
    world.emit("repository.renamed", repository, sender, changes=changes)


def transfer(world: World, repository: Repository, owner: User, sender: User) -> None:
    """Only an installation on the new owner hears of it."""
    changes = {"owner": {"from": {"user": user_json(world.site, repository.owner)}}}
    if former := world.installation_on(repository.owner):
        former.repository_ids.discard(repository.id)
    repository.owner = owner
    world.host(repository)
    if world.installation_on(owner):
        ensure_access(world, repository)
    world.emit("repository.transferred", repository, sender, changes=changes)


def _tell(world: World, installation: Installation, action: str, sender: User) -> None:
    chosen = [world.repositories[number] for number in sorted(installation.repository_ids)]
    fields = {
        "installation": installation_json(world.site, world.app, installation),
        "repositories": [repository_summary(repository) for repository in chosen],
    }
    world.announce(f"installation.{action}", sender, fields)


def _tell_selection(
    world: World,
    installation: Installation,
    action: str,
    repositories: Sequence[Repository],
    sender: User,
) -> None:
    fields = {
        "installation": installation_json(world.site, world.app, installation),
        "repository_selection": "selected",
        "requester": None,
        "repositories_added": [],
        "repositories_removed": [],
        f"repositories_{action}": [repository_summary(repository) for repository in repositories],
    }
    world.announce(f"installation_repositories.{action}", sender, fields)
