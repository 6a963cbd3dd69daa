"""Dependencies that a chart's folder lacks."""

import shutil

from harness.archives import package, version_of
from harness.charts import config_map
from harness.web import BASIC, LOGIN


def parent_of(chart, *dependencies):
    return chart(
        files={
            "Chart.yaml": {"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [*dependencies]}
        }
    )


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_the_locked_version_is_fetched_and_the_folder_is_untouched(cli, chart, repository, archive):
    repository.publish(archive("1.0.0"))
    parent = parent_of(chart, {"name": "app", "version": "^1", "repository": repository.url})
    cli.helm("dependency", "update", parent)
    expected = cli.helm("template", "rel", parent).stdout
    shutil.rmtree(parent / "charts")
    repository.publish(archive("1.2.0"))
    before = snapshot(parent)

    assert cli.template(parent).succeeded().stdout == expected
    repository.stop()
    assert cli.template(parent).succeeded().stdout == expected
    assert snapshot(parent) == before


def test_a_dependency_that_is_present_is_not_fetched(cli, chart, repository, archive):
    repository.publish(archive())
    parent = parent_of(chart, {"name": "app", "version": "^1", "repository": repository.url})
    cli.helm("dependency", "update", parent)
    repository.requests.clear()

    assert version_of(cli.template(parent)) == "1.0.0"
    assert repository.requests == []


def test_dependencies_come_from_registries_folders_and_named_repositories(cli, chart, start_registry, repository):
    def child(name):
        metadata = {"apiVersion": "v2", "name": name, "version": "1.0.0"}
        return chart(config_map("{{ .Chart.Name }}"), files={"Chart.yaml": metadata})

    registry = start_registry()
    registry.push(package(child("pulled")))
    repository.publish(package(child("named")))
    repository.demands = BASIC
    cli.helm("repo", "add", "team", repository.url, *LOGIN)
    parent = parent_of(
        chart,
        {"name": "pulled", "version": "~1.0", "repository": registry.url},
        {"name": "pulled", "alias": "again", "version": "~1.0", "repository": registry.url},
        {"name": "named", "version": "^1", "repository": "@team"},
        {"name": "local", "version": "1.0.0", "repository": f"file://../{child('local').name}"},
    )
    cli.helm("dependency", "update", parent, *registry.flags)
    expected = cli.helm("template", "rel", parent).stdout
    shutil.rmtree(parent / "charts")

    printed = cli.template(parent, *registry.flags)

    assert printed.objects().keys() == {"pulled", "again", "named", "local"}
    assert printed.stdout == expected


def test_a_lock_that_no_longer_fits_the_chart_is_refused(cli, chart, repository, archive):
    repository.publish(archive("1.0.0"), archive("2.0.0"))
    parent = parent_of(chart, {"name": "app", "version": "^1", "repository": repository.url})
    cli.helm("dependency", "update", parent)
    shutil.rmtree(parent / "charts")
    metadata = parent / "Chart.yaml"
    metadata.write_text(metadata.read_text().replace("^1", "^2"))

    cli.template(parent).failed("Chart.lock")
