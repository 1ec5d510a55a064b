"""The Helm chart. No Kubernetes is run: each rendered container's command is started as a process."""

import os
import shutil
import subprocess
import sys
import threading
from base64 import b64decode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import orjson
import pytest
import yaml

from hexhail.local.broker import free_port
from hexhail.local.children import spawn, stop
from processors.schema.wire import FORMAT_VERSION
from tests.hexhail.api.served.service import at, bearer
from tests.system import ROOT, wait_for
from topology.graph import STAGES

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("helm"), reason="needs helm on PATH")]

CHART = ROOT / "charts/hexhail"
SCALING = {"autoscaling": {"enabled": True, "prometheusUrl": "http://prometheus:9090"}}


def render(values):
    """By kind and name."""
    given = {"input": yaml.safe_dump(values), "text": True, "stdout": subprocess.PIPE, "check": True}
    subprocess.run(["helm", "lint", "--strict", CHART, "--values", "-"], **given)
    rendered = subprocess.run(["helm", "template", "taxi", CHART, "--values", "-"], **given).stdout
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(rendered) if each}


def workloads(objects):
    return {name: each for (kind, name), each in objects.items() if kind in ("Deployment", "StatefulSet")}


def test_every_process_has_a_budget_the_dispatcher_a_volume_and_each_stage_its_scaling():
    objects = render(
        SCALING | {"existingSecret": "own", "tlsSecret": "tls", "gate": {"nodeSelector": {"a": "b"}}}
    )

    for name, workload in workloads(objects).items():
        labels = workload["spec"]["template"]["metadata"]["labels"]
        assert objects["PodDisruptionBudget", name]["spec"]["selector"]["matchLabels"] == labels
        assert objects["Service", name]["spec"]["selector"] == labels
    for stage in STAGES:
        target = objects["ScaledObject", f"taxi-hexhail-{stage}"]["spec"]["scaleTargetRef"]
        assert "replicas" not in objects[target["kind"], target["name"]]["spec"]
    assert objects["StatefulSet", "taxi-hexhail-dispatcher"]["spec"]["volumeClaimTemplates"]
    assert objects["Deployment", "taxi-hexhail-gate"]["spec"]["template"]["spec"]["nodeSelector"] == {
        "a": "b"
    }
    [api] = workloads(objects)["taxi-hexhail-api"]["spec"]["template"]["spec"]["containers"]
    assert api["envFrom"][-1] == {"secretRef": {"name": "own"}}


def test_the_api_serves_on_while_it_is_taken_out_of_its_service():
    def pod(values):
        return workloads(render(values))["taxi-hexhail-api"]["spec"]["template"]["spec"]

    slow = pod({"api": {"drainSeconds": 60}})

    assert pod({})["containers"][0]["lifecycle"]["preStop"]["exec"]["command"] == ["sleep", "15"]
    assert slow["containers"][0]["lifecycle"]["preStop"]["exec"]["command"] == ["sleep", "60"]
    assert slow["terminationGracePeriodSeconds"] == 90
    assert "lifecycle" not in pod({"api": {"drainSeconds": 0}})["containers"][0]


def render_against(running, folder):
    """Helm looks up these workloads at a stand-in for the Kubernetes API."""

    def listing(version, *kinds):
        named = [
            {"name": f"{kind.lower()}s", "kind": kind, "namespaced": True, "verbs": ["get"]} for kind in kinds
        ]
        return {"kind": "APIResourceList", "groupVersion": version, "resources": named}

    groups = [
        {"name": name, "versions": [{"groupVersion": f"{name}/v1", "version": "v1"}]}
        for name in ("apps", "policy")
    ]
    pages = {
        "/version": {"major": "1", "minor": "33", "gitVersion": "v1.33.0"},
        "/api": {"kind": "APIVersions", "versions": ["v1"]},
        "/apis": {"kind": "APIGroupList", "groups": groups},
        "/api/v1": listing("v1", "Secret", "ConfigMap", "Service"),
        "/apis/policy/v1": listing("policy/v1", "PodDisruptionBudget"),
        "/apis/apps/v1": listing("apps/v1", "Deployment", "StatefulSet"),
    }
    for name, workload in running.items():
        pages[f"/apis/apps/v1/namespaces/default/{workload['kind'].lower()}s/{name}"] = workload

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path.partition("?")[0])
            self.send_response(200 if page else 404)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(orjson.dumps(page) if page else b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cluster = {"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}
        config = {"clusters": [cluster], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}
        (file := folder / "kubeconfig").write_text(yaml.safe_dump(config | {"current-context": "c"}))
        command = ["helm", "template", "taxi", CHART, "--dry-run=server", "--kubeconfig", file]
        command += ["--disable-openapi-validation", "--take-ownership"]
        environment = os.environ | {"KUBECACHEDIR": str(folder)}
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        server.shutdown()
    return ended


def test_an_upgrade_is_refused_while_a_process_of_another_format_is_there(tmp_path):
    running = workloads(render({}))
    dispatcher = running["taxi-hexhail-dispatcher"]["metadata"]

    assert render_against(running, tmp_path).stderr == ""
    assert dispatcher.pop("annotations") == {"hexhail/format": str(FORMAT_VERSION)}
    refused = render_against(running, tmp_path)
    assert refused.returncode == 1
    assert "taxi-hexhail-dispatcher is of format 1" in refused.stderr
    assert "-l app.kubernetes.io/name=hexhail,app.kubernetes.io/instance=taxi" in refused.stderr


def start(objects, pod, folder):
    """As a kubelet would, but that the container's folders are inside `folder`."""
    (container,) = pod["containers"]
    variables = {}
    for source in container["envFrom"]:
        ((kind, named),) = source.items()
        data = objects["Secret" if kind == "secretRef" else "ConfigMap", named["name"]]["data"]
        variables |= {
            name: b64decode(text).decode() if kind == "secretRef" else text for name, text in data.items()
        }
    for each in container["env"]:
        variables[each["name"]] = (
            f"{folder}{each['value']}" if each["value"].startswith("/") else each["value"]
        )
    sources = {volume["name"]: volume.get("configMap") for volume in pod["volumes"]}
    for mount in container["volumeMounts"]:
        (mounted := folder / mount["mountPath"][1:]).mkdir(parents=True)
        if source := sources.get(mount["name"]):
            for name, text in objects["ConfigMap", source["name"]]["data"].items():
                (mounted / name).write_text(text)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return spawn([*container["command"], *container["args"]], env=os.environ | variables | {"PATH": path})


def passes(container, probe):
    asked = container[probe]["httpGet"]
    (port,) = (each["containerPort"] for each in container["ports"] if each["name"] == asked["port"])
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}{asked['path']}", trust_env=False).is_success


def test_the_rendered_commands_pass_their_probes_and_match_a_ride(new_system, tmp_path):
    system, example = new_system(), ROOT / "examples/two-cities"
    settings = system.settings.model_dump(include={"bootstrap", "topic_prefix", "partitions", "host"})
    settings |= {
        "ledger_retention_s": 7_776_000,
        "trips_follow_pings": False,
        "api_cors_origins": ["https://a.example"],
    }
    ports = {name: {"port": free_port()} for name in (*STAGES, "api")}
    ports["api"]["metricsPort"] = free_port()
    objects = render(
        ports | {"settings": settings, "files": {file.name: file.read_text() for file in example.iterdir()}}
    )
    key = b64decode(objects["Secret", "taxi-hexhail"]["data"]["HEXHAIL_API_KEY"]).decode()
    pods = {name: workload["spec"]["template"]["spec"] for name, workload in workloads(objects).items()}
    children = [start(objects, pod, tmp_path / name) for name, pod in pods.items()]
    try:
        for name, pod in pods.items():
            for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
                wait_for(lambda pod=pod, probe=probe: passes(pod["containers"][0], probe), name, every_s=0.2)
        system.ping("car", (1, 1))
        url = f"http://127.0.0.1:{ports['api']['port']}/rides"
        ride = httpx.post(url, json=at((1, 1)), headers=bearer("rider", "r", key=key), trust_env=False).json()
        system.await_value("driver-inbox", rideId=ride["rideId"], driverId="car")
    finally:
        stop(children, patience_s=30)

    assert [child.returncode for child in children] == [0] * 4


@pytest.mark.parametrize(
    ("values", "makes_a_key"),
    [
        ({"existingSecret": "own"}, True),
        ({"files": {"hexhail.toml": 'bootstrap = "b:9093"\n# api_key = "old"'}}, True),
        ({"files": {"hexhail.toml": 'bootstrap = "b:9093"\napi_jwks_url = "https://id/keys"'}}, False),
    ],
)
def test_the_api_always_has_a_login_and_no_default_hides_the_files_settings(values, makes_a_key):
    objects = render(values)

    assert ("HEXHAIL_API_KEY" in (objects["Secret", "taxi-hexhail"]["data"] or {})) == makes_a_key
    assert "HEXHAIL_BOOTSTRAP" not in objects["ConfigMap", "taxi-hexhail"]["data"]


CRM = {"crm": {"url": "https://me:hush@crm.example/hook", "secret": "whsec_hush"}}


def test_webhooks_run_only_where_one_is_set_and_only_the_secret_holds_them():
    objects = render({"secrets": {"webhooks": CRM}})
    secret = objects.pop(("Secret", "taxi-hexhail"))
    [container] = workloads(objects)["taxi-hexhail-webhooks"]["spec"]["template"]["spec"]["containers"]

    assert container["args"] == ["run", "webhooks"]
    assert orjson.loads(b64decode(secret["data"]["HEXHAIL_WEBHOOKS"])) == CRM
    assert "hush" not in repr(objects)
    assert "taxi-hexhail-webhooks" not in workloads(render({}))
    assert "taxi-hexhail-webhooks" in workloads(render({"webhooks": {"enabled": True}}))


@pytest.mark.parametrize(
    "values",
    [
        {"settings": {"webhooks": CRM}},
        {"files": {"hexhail.toml": 'mode = "offer"\n[webhooks.crm]\nsecret = "whsec_hush"'}},
        {"files": {"hexhail.toml": 'webhooks.crm.secret = "whsec_hush"'}},
    ],
)
def test_a_webhook_that_would_land_in_a_config_map_is_refused(values):
    command = ["helm", "template", "taxi", CHART, "--values", "-"]
    ended = subprocess.run(command, input=yaml.safe_dump(values), capture_output=True, text=True, check=False)

    assert "put them in secrets.webhooks" in ended.stderr
    assert "hush" not in ended.stdout + ended.stderr
