"""The Kubernetes manifest fits the schema, and the server's own settings."""

from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from cotally_server.command import serve

MANIFEST = Path(__file__).parents[1] / "deploy/kubernetes.yaml"
OBJECTS = list(yaml.safe_load_all(MANIFEST.read_text()))
POD = OBJECTS[0]["spec"]["template"]["spec"]


@pytest.mark.parametrize("version", ["1.30", "1.34"])
def test_it_fits_the_schema(version):
    for each in OBJECTS:
        kubernetes_validate.validate(each, version, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate({**OBJECTS[1], "spec": {"clusterIp": "None"}}, version, True)


def test_each_variable_is_a_setting_and_each_path_is_on_a_volume():
    (container,) = POD["containers"]
    settings = {option.envvar for option in serve.params} | {"COTALLY_CACHE_DIR", "TMPDIR"}
    assert {variable["name"] for variable in container["env"]} <= settings
    mounts = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
    assert set(mounts.values()) == {volume["name"] for volume in POD["volumes"]}
    for variable in container["env"]:
        if (value := variable.get("value", "")).startswith("/"):
            assert any(map(Path(value).is_relative_to, mounts))
