"""`verify`, for each place that a signed chart can come from."""

import shutil

import pytest

from harness.archives import KEYRING, OTHER_KEYRING, PROVENANCE, SIGNED

VERIFY = ("--verify", "--keyring", KEYRING)


@pytest.fixture(params=["file", "url", "repository", "registry"])
def offer(request, tmp_path):
    """Makes an archive and any provenance file available, and returns the arguments that name the chart."""

    def offer(archive, provenance=None):
        local = tmp_path / SIGNED.name
        shutil.copy(archive, local)
        files = [local, shutil.copy(provenance, tmp_path)] if provenance else [local]
        if request.param == "file":
            return [local]
        if request.param == "registry":
            registry = request.getfixturevalue("start_registry")()
            registry.push(local)
            return [f"{registry.url}/app:1.0.0", *registry.flags]
        repository = request.getfixturevalue("repository")
        repository.publish(*files)
        if request.param == "url":
            return [f"{repository.url}/{local.name}"]
        return ["app", "--repo", repository.url, "--version", "1.0.0"]

    return offer


def test_a_signed_chart_passes_with_the_signers_key_alone(cli, offer):
    chart = offer(SIGNED, PROVENANCE)

    cli.template(*chart, *VERIFY).succeeded()
    cli.template(*chart, "--verify", "--keyring", OTHER_KEYRING).failed("not in the keyring")


def test_a_swapped_archive_is_refused_even_from_the_cache(cli, offer, archive):
    chart = offer(archive(), PROVENANCE)

    cli.template(*chart).succeeded()
    assert cli.template(*chart, *VERIFY).failed("is not the file that was signed").stdout == ""


def test_an_unsigned_chart_is_refused(cli, offer):
    cli.template(*offer(SIGNED), *VERIFY).failed("prov")


def test_a_folder_cannot_be_verified(cli, chart):
    cli.template(chart(), *VERIFY).failed("verif")


def test_a_pinned_chart_is_verified_offline_with_gnupgs_keyring(cli, repository):
    repository.publish(SIGNED, PROVENANCE)
    chart = ("app", "--repo", repository.url, "--version", "1.0.0", "--verify")
    cli.template(*chart).failed("pubring.gpg")

    (cli.home / ".gnupg").mkdir()
    shutil.copy(KEYRING, cli.home / ".gnupg/pubring.gpg")
    cli.template(*chart).succeeded()
    repository.stop()
    cli.template(*chart).succeeded()
