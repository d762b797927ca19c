"""Trials on a real control plane, from a server that has the chart's pools and permissions and no others."""

import base64
import contextlib
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
import yaml
from support.cluster_trials import FIXTURE, ODD_TEXT, built_in_config, cluster_service, trained_alone
from support.daemons import cluster_tool, patiently
from support.kubelet import LABEL, running_kubelet
from support.kubernetes import path_of, running_kubernetes
from support.object_store import BUCKET, SECRET_KEY, running_object_store
from support.program import HONE, hone, json_lines
from support.service import eventually
from support.trials import write_config

TRIALS = "hone-trials"
OWN_IMAGE, PLAIN_IMAGE = "registry.example/hone:1", "registry.example/plain:1"
NO_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true"}
IMAGES = {
    OWN_IMAGE: {"PATH": f"{HONE.parent}:/usr/bin:/bin", "OMP_WAIT_POLICY": "passive", **NO_CLOUD},
    PLAIN_IMAGE: {"PATH": "/usr/bin:/bin", **NO_CLOUD},
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with running_object_store(tmp_path_factory.mktemp("store")) as store:
        yield store


@pytest.fixture(scope="module")
def cluster(store, tmp_path_factory):
    """With two nodes, and the chart."""
    folder = tmp_path_factory.mktemp("kubernetes")
    with running_kubernetes(folder) as cluster, pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.variables().items():
            patch.setenv(name, value)
        patch.setenv("PATH", str(cluster_tool("kubectl").parent), prepend=os.pathsep)
        for node in ("n1", "n2"):
            cluster.add_node(node)
        values = {"checkpointStorage": store.new_storage(), "pools": {"kubernetes": {"slots_per_node": 1}}}
        file = write_config(values, folder / "values.yaml")
        hone("deploy", "kubernetes", "up", "--no-wait", "--values", file, "--set", f"image={OWN_IMAGE}")
        yield cluster
        hone("deploy", "kubernetes", "down", "--no-wait")  # no kubelet would end its pods
        assert cluster.list("deployments", "hone") == []


@pytest.fixture(scope="module")
def kubelet(cluster, tmp_path_factory):
    with running_kubelet(cluster, tmp_path_factory.mktemp("kubelet") / "pods", IMAGES) as kubelet:
        yield kubelet


@pytest.fixture
def pool(cluster, store):
    """The chart's, with a prefix of the test's own."""
    config = cluster.call("GET", path_of("secrets", "hone", "hone-config"))["data"]
    pool = yaml.safe_load(base64.b64decode(config["pools.yaml"]))["kubernetes"]
    pool["checkpoint_storage"]["prefix"] = store.new_storage()["prefix"]
    return pool


@pytest.fixture
def serving(cluster, kubelet, store, pool):
    """Takes more pools, as changes to the chart's. Pods cannot see the server's home."""

    @contextlib.contextmanager
    def serve(**others):
        (deployment,) = [
            each for each in cluster.list("deployments", "hone") if each["metadata"]["name"] == "hone"
        ]
        account = deployment["spec"]["template"]["spec"]["serviceAccountName"]
        variables = cluster.variables(cluster.config_of_account("hone", account))
        pools = {"kubernetes": pool} | {name: pool | changes for name, changes in others.items()}
        with cluster_service(pools, "--slots", 0, variables=variables) as server:
            kubelet.hidden = [server.home]
            yield server

    yield serve
    store.line.mend()
    for kind in ("jobs", "services", "secrets"):
        cluster.call("DELETE", f"{path_of(kind, TRIALS)}?labelSelector={LABEL}&propagationPolicy=Background")
    patiently(lambda: not objects(cluster))


def objects(cluster):
    return [each for kind in ("jobs", "pods", "services", "secrets") for each in cluster.list(kind, TRIALS)]


def of_trial(cluster, kind, trial):
    return patiently(lambda: cluster.list(kind, TRIALS, f"hone/trial={trial}"))


def test_the_charts_pods_are_admitted_and_its_server_cannot_read_secrets(cluster):
    patiently(lambda: len(cluster.list("pods", "hone")) == 2)  # the server's and PostgreSQL's

    def may(verb, resource, namespace):
        asked = {"verb": verb, "resource": resource, "namespace": namespace}
        review = {"spec": {"user": "system:serviceaccount:hone:hone-server", "resourceAttributes": asked}}
        return cluster.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"][
            "allowed"
        ]

    assert may("create", "secrets", TRIALS)
    assert not any(may(verb, "secrets", place) for verb in ("get", "list") for place in (TRIALS, "hone"))
    assert not may("create", "secrets", "hone") and not may("create", "pods", TRIALS)


def test_a_distributed_trial_survives_an_eviction_and_a_server_restart_and_leaves_nothing(
    cluster, serving, store, pool
):
    Path("code").mkdir()
    Path("code/own.txt").touch()
    with serving() as server:
        config = server.config(
            slots=2, steps=4, words=[ODD_TEXT], variables=[f"ODD={ODD_TEXT}"], max_restarts=0
        )
        experiment = server.json("experiment", "create", write_config(config), "code")["id"]
        for start in server.at_gates(1):
            assert (start["words"], start["variables"]["ODD"]) == ([ODD_TEXT], ODD_TEXT)
            assert start["files"] == ["own.txt"]
            assert "KUBECONFIG" not in start["variables"]
        (job,), (service,), pods = (of_trial(cluster, kind, 1) for kind in ("jobs", "services", "pods"))
        assert (job["spec"]["completionMode"], service["spec"]["clusterIP"]) == ("Indexed", "None")
        names = sorted((pod["spec"]["hostname"], pod["spec"]["subdomain"]) for pod in pods)
        assert names == [
            (f"{job['metadata']['name']}-{node}", service["metadata"]["name"]) for node in (0, 1)
        ]
        token = start["variables"]["HONE_TOKEN"]
        assert not any(
            secret in json.dumps([job, service, pods]) for secret in (token, SECRET_KEY, "touch made")
        )

        assert "in pods" in server.call("POST", "/trials/1/metrics", b'{"step": 1}\n', 400)["error"]

        cluster.evict(pods[1])
        assert [start["step"] for start in server.at_gates(1, attempt=2)] == [2, 2]
        server.get("/trials/1", token=token, status=401)
        server.stop(signal.SIGKILL)
        server.open_gate()
        eventually(server.is_idle)
        server.start()

        assert server.wait(experiment)["state"] == "completed"
        assert (server.outcome(1), server.steps(1)) == (("completed", 2, 0), [1, 2, 3, 4])
        lines = server.log(1).splitlines()
        assert all(
            lines.count(f"{node}step {step}") == 1 for node in ("", "[node 1] ") for step in (1, 2, 3, 4)
        )
        patiently(lambda: not objects(cluster))

        # Retention keeps the best and the latest, of two files each, and the model has one.
        patiently(lambda: server.checkpoints(1) == ["step-2", "step-4"])
        patiently(lambda: len(store.keys(pool["checkpoint_storage"])) == 5)
        server.hone("experiment", "download", experiment)
        assert Path(f"experiment-{experiment}/weights").read_text() == "of step 4"


def test_a_checkpoint_whose_upload_was_interrupted_does_not_count(cluster, kubelet, serving, store, pool):
    with serving() as server:
        experiment = server.submit(steps=2, variables=["BYTES=400000"])
        server.at_gate(1)
        patiently(lambda: server.checkpoints(1) == ["step-1"])
        store.line.break_after(200_000)
        server.open_gate()
        eventually(store.line.has_broken.is_set)
        assert server.checkpoints(1) == ["step-1"]
        kubelet.kill(*of_trial(cluster, "pods", 1))
        patiently(lambda: "had a pod fail" in server.log(1))
        store.line.mend()

        server.wait(experiment)
        assert [start["step"] for start in server.starts(1)] == [0, 1]
        assert (server.outcome(1), server.steps(1)) == (("completed", 2, 1), [1, 2])
        patiently(lambda: len(store.keys(pool["checkpoint_storage"])) == 3)


def test_a_deleted_job_and_a_failure_on_one_node_each_spend_a_restart(cluster, serving):
    with serving() as server:
        experiment = server.submit(slots=2, max_restarts=1)
        server.at_gates(1)
        (job,) = of_trial(cluster, "jobs", 1)
        cluster.call(
            "DELETE", f"{path_of('jobs', TRIALS, job['metadata']['name'])}?propagationPolicy=Background"
        )
        server.at_gates(1, attempt=2)
        server.open_gate("1.1", status=3)
        assert server.wait(experiment)["state"] == "failed"
        assert "exited with status 3 on node 1" in server.trial(1, "error")[0]
        assert all(start["alone"] for start in server.starts()) and server.is_idle()
        patiently(lambda: not objects(cluster))


def test_a_job_has_what_was_asked_and_the_queue_says_why_it_waits(cluster, serving):
    for name, value in (("urgent", 1000), ("batch", 10)):
        cluster.create("priorityclasses", None, name, value=value)
    keys = {
        "slot": "gpu",
        "slots_per_node": 2,
        "memory_mib_per_slot": 512,
        "queue": "team",
        "save_time": "45s",
    }
    container = {"name": "determined-container", "env": [{"name": "A", "value": "1"}], "command": ["other"]}
    pod_spec = {"metadata": {"labels": {"team": "a"}}, "spec": {"containers": [container]}}
    with serving(gpus=keys | {"priority_classes": {10: "urgent", 99: "batch"}}) as server:
        environment = {"pod_spec": pod_spec, "force_pull_image": True}
        resources = {"priority": 10, "shm_size": "1gb"}
        large = server.submit(pool="gpus", slots=2, resources=resources, environment=environment)
        server.waits(large, "Insufficient nvidia.com/gpu")
        lost = server.submit(environment={"image": "registry.example/lost:1"}, slots=1)
        assert server.trial(1, "state") == ("queued",)

        (job,), (pod,) = of_trial(cluster, "jobs", 1), of_trial(cluster, "pods", 1)
        spec, (trial,) = pod["spec"], pod["spec"]["containers"]
        assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "team"
        assert (spec["priorityClassName"], spec["terminationGracePeriodSeconds"]) == ("urgent", 45)
        assert (spec["serviceAccountName"], spec["automountServiceAccountToken"]) == ("hone-trial", False)
        assert trial["resources"]["requests"] == {"cpu": "8", "memory": "1Gi", "nvidia.com/gpu": "2"}
        assert (trial["command"][0], trial["imagePullPolicy"]) == ("hone", "Always")
        assert container["env"][0] in trial["env"] and pod["metadata"]["labels"]["team"] == "a"
        (shared,) = [each for each in spec["volumes"] if each.get("emptyDir", {}).get("medium") == "Memory"]
        assert shared["emptyDir"]["sizeLimit"] in ("1G", "1Gi", str(2**30))

        server.waits(lost, "ImagePullBackOff")
        for experiment in (large, lost):
            server.hone("experiment", "cancel", experiment)
        assert [server.wait(experiment)["state"] for experiment in (large, lost)] == ["canceled"] * 2
        patiently(lambda: not objects(cluster))


def test_what_the_cluster_refuses_fails_with_its_words(cluster, serving):
    with serving() as server:
        misspelt = server.failure(environment={"pod_spec": {"spec": {"nodeSelectors": {"gpu": "a100"}}}})
        assert "nodeSelectors" in misspelt["error"]
        mounting = server.failure(bind_mounts=[{"host_path": str(Path.cwd()), "container_path": "/data"}])
        assert "PodSecurity" in mounting["error"]
        assert misspelt["attempts"] == mounting["attempts"] == 1
        patiently(lambda: not objects(cluster))


def test_an_image_without_hone_borrows_it_and_its_python_package(serving):
    script = "import hone.core\nwith hone.core.init() as core:\n"
    script += "    core.train.report_validation_metrics(1, {'loss': 0.25})\nprint(hone.__file__)"
    with serving() as server:
        config = server.config(environment={"image": PLAIN_IMAGE}, max_restarts=0)
        config["entrypoint"] = [sys.executable, "-S", "-c", script]
        config["searcher"]["metric"] = "loss"
        result = server.json("experiment", "create", write_config(config), "-f")
        assert result["best"]["metric"] == 0.25
        assert "/hone-tools/" in server.log(1)


def test_two_pods_train_from_stored_data_as_one_process_does(serving, store):
    store.put("moods/train.csv", (FIXTURE / "train.csv").read_bytes())
    shutil.copytree(FIXTURE / "run/model", "code/start")
    config = built_in_config(model="start", data=f"s3://{BUCKET}/moods/train.csv")
    config["resources"] = {"slots_per_trial": 2}
    config["environment"] = {"environment_variables": [f"{k}={v}" for k, v in store.variables().items()]}
    with serving() as server:
        server.hone("experiment", "create", write_config(config | {"max_restarts": 0}), "code", "-f")
        alone = trained_alone()
        losses = [value for _, value in server.curve(1, "train_loss")]
        assert losses == pytest.approx(alone.curve("train_loss"), abs=1e-5)
        assert server.get("/trials/1/file?path=report.html") != b""
        server.hone("model", "register", "experiment:1", "moods")
        (predicted,) = json_lines(server.hone("predict", "registry:moods@1", stdin="So good.\n").stdout)
        assert predicted["scores"].keys() == {"unhappy", "happy"}
