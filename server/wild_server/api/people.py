"""Routes for joining, tokens, and the admin's work."""

from fastapi import APIRouter

from wild_server.api.parameters import Admin, After, Anyone, Before, Here, Id, Limit
from wild_server.people import accounts, invitations, log, policy, tokens
from wild_shared.protocol import people

router = APIRouter(tags=["people"])


@router.post("/join")
def join(site: Here, body: people.Join) -> people.Secret:
    """Become a volunteer, and get a token. This is the one API route that needs none."""
    return invitations.join(site, body)


@router.get("/me")
def read_own_account(site: Here, caller: Anyone) -> people.Account:
    with site.database.read() as db:
        return accounts.describe_account(db, site.now(), caller.id)


@router.post("/sign-in-links")
def make_sign_in_link(site: Here, caller: Anyone) -> people.SignInLink:
    """A link that signs a browser in to the dashboard, once."""
    return tokens.sign_in_link(site, caller.id, caller.token)


@router.post("/tokens")
def add_token(site: Here, caller: Anyone, body: people.NewToken) -> people.Secret:
    """Another token for the caller's account, as for a second machine."""
    return tokens.add_token(site, caller, body.label)


@router.get("/tokens")
def list_tokens(site: Here, caller: Anyone, after: After = 0, limit: Limit = 100) -> list[people.TokenInfo]:
    """The caller's own. An admin sees all."""
    with site.database.read() as db:
        return tokens.list_tokens(db, caller, after, limit)


@router.delete("/tokens/{token}", status_code=204)
def revoke_token(site: Here, caller: Anyone, token: Id) -> None:
    tokens.revoke_token(site, caller, token)


@router.get("/accounts")
def list_accounts(site: Here, _: Admin, after: After = 0, limit: Limit = 100) -> list[people.Account]:
    with site.database.read() as db:
        return accounts.list_accounts(db, site.now(), after, limit)


@router.patch("/accounts/{account}")
def change_account(site: Here, caller: Admin, account: Id, body: people.AccountChange) -> people.Account:
    """Suspend or reinstate an account. `caught` also reopens everything that rests on its answers."""
    return accounts.set_status(site, caller, account, body.status)


@router.post("/invitations")
def invite(site: Here, caller: Admin, body: people.NewInvitation) -> people.Secret:
    return invitations.invite(site, caller, body)


@router.get("/invitations")
def list_invitations(site: Here, _: Admin) -> list[people.Invitation]:
    with site.database.read() as db:
        return invitations.list_invitations(db, site.now())


@router.delete("/invitations/{invitation}", status_code=204)
def revoke_invitation(site: Here, caller: Admin, invitation: Id) -> None:
    invitations.revoke_invitation(site, caller, invitation)


@router.get("/policy")
def read_policy(site: Here, _: Admin) -> people.Policy:
    with site.database.read() as db:
        return policy.read_policy(db)


@router.patch("/policy")
def change_policy(site: Here, caller: Admin, body: people.Policy) -> people.Policy:
    """Only the fields given change."""
    return policy.change_policy(site, caller.name, body)


@router.get("/log")
def read_log(site: Here, _: Admin, before: Before = None, limit: Limit = 100) -> list[people.LogEntry]:
    """The audit log, newest first."""
    with site.database.read() as db:
        return log.entries(db, before, limit)
