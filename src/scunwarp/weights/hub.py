"""Download checkpoints from the Hugging Face Hub, and translate its errors."""

from http import HTTPStatus
from pathlib import Path
from typing import Any

from scunwarp.errors import WeightsError, WeightsNotFoundError

_LOGIN_REMEDY = "run `hf auth login` or set HF_TOKEN"


def download_checkpoint(repo_id: str, file_name: str, revision: str | None) -> Path | None:
    """Return the cached path of a repository's file, downloading it if necessary.

    Returns:
        The path, or None if the repository is known not to contain `file_name`.

    Raises:
        WeightsError: The repository or revision does not exist, access is denied, or the download failed.
    """
    import huggingface_hub  # slow to import, and the bundled weights do not need it
    from huggingface_hub import errors

    try:
        return Path(huggingface_hub.hf_hub_download(repo_id, file_name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.LocalEntryNotFoundError as error:
        # The cache also records which files a revision lacks, as a sentinel that is neither None nor a path.
        if huggingface_hub.try_to_load_from_cache(repo_id, file_name, revision=revision) is not None:
            return None
        # The client raises this class for every failed request, including HTTP 403; the cause tells them apart.
        raise _translate_error(error.__cause__ or error, repo_id, revision) from error
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        raise _translate_error(error, repo_id, revision) from error


def _translate_error(error: BaseException, repo_id: str, revision: str | None) -> WeightsError:
    from huggingface_hub import constants, errors

    if isinstance(error, errors.GatedRepoError):
        return WeightsError(
            f"{repo_id} is a gated repository. Request access at {constants.ENDPOINT}/{repo_id}; once it is granted, "
            f"{_LOGIN_REMEDY}."
        )
    if isinstance(error, errors.DisabledRepoError):
        return WeightsError(f"The Hub has disabled the repository {repo_id}. Use another model.")
    if isinstance(error, errors.RevisionNotFoundError):
        return WeightsNotFoundError(f"{repo_id} has no revision {revision!r}. Expected a branch, tag or commit.")
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return WeightsNotFoundError(
            f"model={repo_id!r} is neither a local directory nor a Hugging Face repository that you can read. "
            f"Check the name; for a private repository, {_LOGIN_REMEDY} with a valid token."
        )
    if isinstance(error, errors.HfHubHTTPError):
        return WeightsError(f"Cannot download {repo_id}: {_describe_response(error.response)}")
    if isinstance(error, errors.OfflineModeIsEnabled):
        return WeightsError(
            f"model={repo_id!r} is neither a local directory nor in the Hugging Face cache, and HF_HUB_OFFLINE "
            "is set. Unset it to download the model."
        )
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
        return WeightsError(
            f"Cannot store {repo_id} in the cache {constants.HF_HUB_CACHE}: {error.strerror}. "
            "Set HF_HUB_CACHE to a writable directory with free space."
        )
    return WeightsError(
        f"model={repo_id!r} is neither a local directory nor in the Hugging Face cache, and the Hub is unreachable "
        f"({' '.join(str(error).split())}). Check the name, the connection, any proxy and HF_ENDPOINT."
    )


def _describe_response(response: Any) -> str:
    """Return the cause and the remedy for an HTTP error response."""
    status = response.status_code
    detail = ": ".join(filter(None, [f"HTTP {status}", response.headers.get("X-Error-Message")]))
    if status == HTTPStatus.UNAUTHORIZED:
        return f"the access token is invalid or expired ({detail}). To replace it, {_LOGIN_REMEDY}."
    if status == HTTPStatus.FORBIDDEN:
        return (
            f"access is forbidden ({detail}). Give your token read permission for this repository, or ask its owner "
            "for access."
        )
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return f"the rate limit is exceeded ({detail}). Try again later; for a higher limit, {_LOGIN_REMEDY}."
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return f"the Hub has a server error ({detail}). Try again later."
    return f"the request was rejected ({detail}). Check the name, any proxy and HF_ENDPOINT."
