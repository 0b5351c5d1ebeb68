"""The one public table that can be downloaded."""

import os
from pathlib import Path

import pooch

from eprofits.diagnostics import InputError

_URL = (
    "https://raw.githubusercontent.com/IBM/telco-customer-churn-on-icp4d/"
    "d5371f5d83a446ad5673cbcca3b814b926491f8a/data/Telco-Customer-Churn.csv"
)
_SHA256 = "16320c9c1ec72448db59aa0a26a0b95401046bef5d02fd3aeb906448e3055e91"


def fetch_ibm_telco(folder: str | os.PathLike[str] | None = None) -> Path:
    """Download IBM's sample table of telecom customers and their churn, and return its path.

    The CSV file is downloaded only once, and is checked against a known checksum.

    Parameters
    ----------
    folder
        The folder to keep the file in. By default it is the user's cache folder for eprofits.

    Examples
    --------
    The first call needs an internet connection.

    >>> from eprofits import fetch_ibm_telco
    >>> fetch_ibm_telco().name  # doctest: +SKIP
    'ibm-telco.csv'
    """
    where = pooch.os_cache("eprofits") if folder is None else folder
    try:
        path = pooch.retrieve(
            _URL, known_hash=f"sha256:{_SHA256}", fname="ibm-telco.csv", path=where
        )
    except ValueError as error:
        raise InputError(
            f"The file at {_URL} does not have the expected hash (its checksum), so it was "
            "damaged on the way or has been changed. It was not kept.",
            code="wrong-checksum",
            hint="Try again, and check whether a proxy replaces downloads.",
        ) from error
    except OSError as error:
        raise InputError(
            f"Could not download {_URL}: {error}.",
            code="download-failed",
            hint=(
                f"Check the internet connection, and that the folder {str(where)!r} can be "
                "written to."
            ),
        ) from error
    return Path(path)
