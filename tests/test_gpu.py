"""The GPU path, without a GPU. `make check-gpu` tests the values on a real one."""

import json
import tarfile

import pytest
import torch
from conftest import CHECKOUT
from fake_cuda import CUDA, backward, fake_cuda, move_to_cuda
from gpu_networks import EXAMPLES, HOOD_VOXELS, training_loss
from torch.utils.flop_counter import FlopCounterMode

import headforge
from headforge import InputError
from headforge.learning import devices, networks, ranks
from headforge.learning.device_request import predicting_on
from headforge.learning.loop import build_optimiser
from headforge.learning.networks import FLOPS_WORTH_A_GPU, NetworkPlacement
from headforge.studies.brain.train.paper_networks import FLOPS_PER_FRAME
from headforge.studies.hood.train.networks import FLOPS_PER_VOXEL
from headforge.studies.tms.train.networks import flops_per_voxel

needs_cuda_build = pytest.mark.skipif(
    not torch.backends.cuda.is_built(), reason="torch is built without CUDA"
)


@needs_cuda_build
@pytest.mark.parametrize("name", EXAMPLES)
def test_a_network_trains_and_predicts_on_cuda_tensors(name):
    example = EXAMPLES[name]()
    network = example.network
    with fake_cuda() as calls:
        move_to_cuda(network)
        optimiser = build_optimiser(network, example.optimiser, weight_decay=0.01)
        loss = training_loss(example, [tensor.to(CUDA) for tensor in example.batch])
        backward(loss)
        optimiser.step()
        with torch.no_grad(), devices.full_precision(CUDA):
            outputs = network.eval()(example.inputs.to(CUDA))

    assert (loss.device.type, loss.dtype) == ("cuda", torch.float32)
    assert (outputs.device.type, outputs.dtype) == ("cuda", torch.float32)
    # The Gaussian process's noise matters only to its fit.
    trained = [parameter for key, parameter in network.named_parameters() if "log_noise" not in key]
    for parameter in trained:
        moments = [value for key, value in optimiser.state[parameter].items() if key != "step"]
        assert {moment.device.type for moment in moments} == {"cuda"}
    if name != "assault mlp":
        assert torch.bfloat16 in {tensor.dtype for _, tensor in calls}


@needs_cuda_build
def test_fake_cuda_tensors_do_not_mix_with_the_cpus():
    with fake_cuda(), pytest.raises(RuntimeError, match="device"):
        torch.ones(3, device=CUDA) + torch.ones(3)


def test_the_stand_in_for_backward_gives_autograds_gradients():
    example = EXAMPLES["brain modal"]()
    torch.nn.init.normal_(example.network.exit.weight)
    loss = training_loss(example, example.batch)
    expected = torch.autograd.grad(loss, list(example.network.parameters()), retain_graph=True)
    backward(loss)
    torch.testing.assert_close([parameter.grad for parameter in example.network.parameters()], list(expected))


@needs_cuda_build
def test_soap_finds_its_eigenvectors_on_the_cpu():
    layer = torch.nn.Linear(5, 3)
    with fake_cuda() as calls:
        move_to_cuda(layer)
        backward(layer(torch.ones(1, 5, device=CUDA)).sum())
        build_optimiser(layer, "soap", weight_decay=0).step()
    assert {tensor.device.type for name, tensor in calls if "eigh" in name} == {"cpu"}


def test_mixed_precision_leaves_assaults_linear_map_as_it_predicts():
    example = EXAMPLES["assault mlp"]()
    with torch.autocast("cpu", torch.bfloat16):
        in_training = example.network(example.inputs)
    assert torch.equal(in_training, example.network(example.inputs))


def pretend_gpu(monkeypatch, capability=(9, 0), built_for=("sm_80", "sm_90"), count=1):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _=None: "Test Card")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built_for))


@pytest.mark.parametrize(
    ("capability", "built_for"),
    [((8, 9), ["sm_86"]), ((9, 0), ["sm_90a"]), ((12, 0), ["sm_80", "compute_90"]), ((9, 4), ["gfx942"])],
)
def test_a_gpu_with_kernels_is_taken(capability, built_for, monkeypatch):
    pretend_gpu(monkeypatch, capability, built_for)
    assert devices.describe_device(devices.find_device("auto")) == "cuda (Test Card)"
    assert devices.find_device("cpu") == devices.CPU


@pytest.mark.parametrize(
    ("capability", "built_for"),
    [((6, 1), ["sm_75", "compute_120"]), ((8, 0), ["sm_75", "sm_86"]), ((12, 0), ["sm_90", "sm_100"])],
)
def test_a_gpu_without_kernels_is_named_and_left_alone(capability, built_for, monkeypatch, caplog):
    pretend_gpu(monkeypatch, capability, built_for)
    with pytest.raises(InputError, match=r"no kernels for the Test Card .* --device cpu"):
        devices.find_device("cuda")
    assert devices.find_device("auto") == devices.CPU
    assert "The CPU is used instead" in caplog.text


def test_more_processes_than_gpus_are_refused(monkeypatch):
    pretend_gpu(monkeypatch, count=2)
    monkeypatch.setattr(ranks, "RANKS", 8)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    ranks.join.cache_clear()
    with pytest.raises(InputError, match=r"4 processes .* --nproc-per-node 2"):
        devices.choose_device("auto")


class RecordingNetwork(torch.nn.Module):
    moved_to = None

    def to(self, device):
        self.moved_to = device


def test_a_network_moves_once_its_work_repays_a_gpu(monkeypatch):
    pretend_gpu(monkeypatch)
    network = RecordingNetwork()
    placement = NetworkPlacement(network)
    assert (placement.device_for(0.6 * FLOPS_WORTH_A_GPU), network.moved_to) == (devices.CPU, None)
    assert (placement.device_for(0.6 * FLOPS_WORTH_A_GPU), network.moved_to) == (CUDA, CUDA)
    assert placement.device_for(0) == CUDA


@pytest.mark.parametrize(("name", "flops"), [("cpu", 100 * FLOPS_WORTH_A_GPU), ("cuda", 0)])
def test_a_named_device_is_used_whatever_the_work(name, flops, monkeypatch):
    pretend_gpu(monkeypatch)
    with predicting_on(name):
        placement = NetworkPlacement(RecordingNetwork())
    assert placement.device_for(flops).type == name


@pytest.mark.parametrize(
    ("name", "flops_per_sample"),
    [
        *((f"brain {kind}", flops) for kind, flops in FLOPS_PER_FRAME.items()),
        *((f"hood {kind}", flops * HOOD_VOXELS**3) for kind, flops in FLOPS_PER_VOXEL.items()),
        ("tms segment", flops_per_voxel("segment", 24) * 40**3),
        *((f"tms {kind}", flops_per_voxel(kind, 8) * 40 * 40 * 20) for kind in ("anares", "rawres")),
    ],
)
def test_estimates_of_work_are_within_a_factor_of_two(name, flops_per_sample):
    example = EXAMPLES[name]()
    # The counter does not know the CPU's fused attention.
    attention = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
    with torch.no_grad(), attention, FlopCounterMode(display=False) as counter:
        example.network.eval()(example.inputs[:1])
    assert 0.5 < flops_per_sample / counter.get_total_flops() < 2


def unpack_stored(study, folder):
    with tarfile.open(CHECKOUT / f"tests/stored/1/{study}.tar.xz") as packed:
        packed.extractall(folder, filter="data")
    return folder / "model", folder / "dataset"


@pytest.mark.parametrize("study", ["brain", "hood", "assault"])
def test_a_small_evaluation_does_not_look_for_a_gpu(study, tmp_path, monkeypatch):
    asked = []

    def find_device(name):
        asked.append(name)
        return devices.CPU

    monkeypatch.setattr(networks, "find_device", find_device)
    model, dataset = unpack_stored(study, tmp_path)
    headforge.evaluate(model, dataset)
    assert not asked
    pretend_gpu(monkeypatch)
    headforge.evaluate(model, dataset, device="cuda")
    assert set(asked) == {"cuda"}


def test_evaluation_refuses_a_device_that_is_not_there(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    model, dataset = unpack_stored("hood", tmp_path)
    for name, message in (("cuda", "finds no GPU"), ("gpu", "choose auto, cpu or cuda")):
        with pytest.raises(InputError, match=message):
            headforge.evaluate(model, dataset, device=name)


def test_a_model_records_its_device(tmp_path):
    released, dataset = unpack_stored("hood", tmp_path)
    assert headforge.inspect(released)["device"] == "not recorded"
    assert headforge.train(dataset, tmp_path / "new", device="cpu")["device"] == "cpu"
    assert json.loads((tmp_path / "new/model.json").read_text())["device"] == "cpu"
