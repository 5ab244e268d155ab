"""What a member of staff may do. Each role may do all that the one before it may."""

from typing import Literal, get_args

Role = Literal["read", "support", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)


def covers(held: Role | None, needed: Role) -> bool:
    return held is not None and ROLES.index(held) >= ROLES.index(needed)
