"""What the API serves from: its catalogue and, on Lambda, the bundle that holds its files."""

from pathlib import Path
from zipfile import ZipFile

import aiohttp
from yarl import URL

from twinstep.catalog.loading import CatalogError, load_without_steps
from twinstep.core.reading import read_row
from twinstep.doctor.findings import Stop, blocked, not_checked
from twinstep.doctor.functions import function, functions, settings_of
from twinstep.doctor.site import Site, fact
from twinstep.economy.catalog import Catalog
from twinstep.remote.services import Services
from twinstep.shop.publications import SCHEDULE_KEY, Schedule
from twinstep.shop.versions import CatalogVersions

_TASK_ROOT = "/var/task/"
_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=10, sock_read=30)


@fact
async def _bundle(site: Site) -> Path:
    name, path = (await function(site, "api")).name, site.scratch / "bundle.zip"
    code = (await site.aws.ask("lambda", "get_function", FunctionName=name))["Code"]
    try:
        async with (
            aiohttp.ClientSession(trust_env=True, timeout=_TIMEOUT) as session,
            session.get(URL(code["Location"], encoded=True), raise_for_status=True) as response,
        ):
            path.write_bytes(await response.read())
    except (aiohttp.ClientError, TimeoutError) as error:
        # The error's own text may hold the URL, which is as good as a credential.
        detail = f"The bundle of {name} could not be downloaded: {type(error).__name__}."
        raise Stop(blocked(detail, "Check that this machine can reach S3.")) from error
    return path


async def file_of_api(site: Site, path: Path) -> Path | None:
    """A file that a setting names, where this process can read it. None if the API has none."""
    if not await functions(site):
        return path if path.is_file() else None  # noqa: ASYNC240
    inside = path.as_posix().removeprefix(_TASK_ROOT)
    with ZipFile(await _bundle(site)) as bundle:
        held = inside in bundle.namelist()
        return Path(bundle.extract(inside, site.scratch / "task")) if held else None


async def api_lacks_library(site: Site, module: str) -> bool:
    return bool(await functions(site)) and not await file_of_api(site, Path(module, "__init__.py"))


@fact
async def served_catalog(site: Site) -> Catalog:
    settings = await settings_of(site, "api")
    if settings.catalog_source == "table":
        schedule = Schedule.of(await read_row(site.store, SCHEDULE_KEY))
        if live := schedule.live(site.clock.now_us()):
            async with Services(None) as services:
                return await CatalogVersions(site.store, (), services).load(live.version)
    remedy = "Set TWINSTEP_CATALOG to the catalogue that the API serves."
    if settings.catalog is None:
        raise Stop(not_checked("No catalogue is set, or published.", remedy))
    if (file := await file_of_api(site, settings.catalog)) is None:
        raise Stop(blocked(f"There is no catalogue at {settings.catalog}.", remedy))
    try:
        return load_without_steps(file)
    except CatalogError as error:
        detail = f"The catalogue cannot be read: {error}".replace(str(file), str(settings.catalog))
        raise Stop(
            blocked(detail, "Run `twinstep catalog check`, of the deployed release.")
        ) from error
