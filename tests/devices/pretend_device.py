"""A second device that keeps its values on the CPU, and notes what would be wrong on a GPU.

As CUDA does, it refuses to mix its tensors with the CPU's and to hand them to NumPy. Importing this
registers the device for the whole process, through an experimental interface of torch.
"""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

backend_registration._setup_privateuseone_for_python_backend("pretend")
torch.autograd.set_multithreading_enabled(False)

DEVICE = torch.device("pretend:0")
aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
#: What MPS gets wrong in training when the channels are last in memory.
WANTS_CHANNELS_FIRST = {aten.native_batch_norm, aten.constant_pad_nd, aten.relu, aten.relu_}
NEEDS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Notes:
    """Names of operations, by what they did. `waits` would break a CUDA graph's capture."""

    def __init__(self):
        self.operations, self.waits = Counter(), []
        self.float64, self.channels_last = [], []
        self.widest_convolution = 0


notes = Notes()


class PretendTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=DEVICE, **layout
        )
        tensor.on_cpu = values
        return tensor

    def __repr__(self):
        return f"PretendTensor({self.on_cpu})"

    def __tensor_flatten__(self):
        return ["on_cpu"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return PretendTensor(inner["on_cpu"])

    def tolist(self):
        notes.waits.append("tolist")
        return self.on_cpu.tolist()

    def numpy(self, **_):
        raise TypeError("A tensor on the device cannot be given to NumPy.")

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _dispatch(operation, args, kwargs or {})


def _is_pretend(device):
    return device is not None and torch.device(device).type == DEVICE.type


def _tensors(nested):
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def _waits(operation, args, kwargs):
    """Return whether the host has to wait for the device, and raise where CUDA would."""
    kind, tensors = operation.overloadpacket, _tensors((args, kwargs))
    on_host = [tensor for tensor in tensors if not isinstance(tensor, PretendTensor)]
    if kind is aten._to_copy:
        return "device" in kwargs and _is_pretend(kwargs["device"]) == bool(on_host)
    if kind is aten.copy_:
        return bool(on_host)
    if kind in INDEXING:
        if not isinstance(args[0], PretendTensor):
            raise RuntimeError("A tensor on the CPU is indexed by one on the device.")
        indices = _tensors(args[1])
        on_host = [value for value in _tensors(args[2:]) if not isinstance(value, PretendTensor)]
        if any(value.numel() > 1 for value in on_host):
            raise RuntimeError("Values on the CPU are put into a tensor on the device.")
        return any(i.dtype == torch.bool or not isinstance(i, PretendTensor) for i in indices)
    if len(on_host) < len(tensors) and any(tensor.dim() for tensor in on_host):
        raise RuntimeError(f"{operation} got tensors on two devices.")
    return kind is aten.isin or bool(NEEDS_VALUES.intersection(operation.tags))


def _note(operation, args, kwargs):
    kind = operation.overloadpacket
    notes.operations[kind.__name__] += 1
    if _waits(operation, args, kwargs):
        notes.waits.append(kind.__name__)
    if kind in WANTS_CHANNELS_FIRST and args[0].dim() == 4 and not args[0].is_contiguous():
        notes.channels_last.append(kind.__name__)
    if kind is aten.convolution:
        notes.widest_convolution = max(notes.widest_convolution, args[0].shape[-1])


def _dispatch(operation, args, kwargs):
    given = any(isinstance(tensor, PretendTensor) for tensor in _tensors((args, kwargs)))
    target = kwargs.get("device")
    if not given and not _is_pretend(target):
        return operation(*args, **kwargs)
    _note(operation, args, kwargs)

    cpu_args, cpu_kwargs = tree_map_only(PretendTensor, lambda t: t.on_cpu, (args, kwargs))
    if _is_pretend(target):
        cpu_kwargs = cpu_kwargs | {"device": torch.device("cpu")}
    result = operation(*cpu_args, **cpu_kwargs)
    if operation is aten.copy_.default:
        return args[0]
    if target is not None and not _is_pretend(target):
        return result
    if any(tensor.dtype == torch.float64 for tensor in _tensors(result)):
        notes.float64.append(operation.overloadpacket.__name__)
    result = tree_map_only(torch.Tensor, PretendTensor, result)
    if given and operation._schema.returns:
        return return_and_correct_aliasing(operation, args, kwargs, result)
    return result


class _Factories(TorchDispatchMode):
    """Catches operations that name the device and take none of its tensors, such as `zeros`."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _dispatch(operation, args, kwargs or {})


class _Literals(TorchFunctionMode):
    """Makes tensors of Python's values on the CPU first. torch would bypass the dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (torch.tensor, torch.as_tensor) and _is_pretend(kwargs.get("device")):
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if not (args and isinstance(args[0], PretendTensor)):
            return function(*args, **kwargs)
        if function is torch.Tensor.new_tensor:
            return torch.tensor(args[1], dtype=args[0].dtype).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            tensor, index, *values = args
            parts = index if isinstance(index, tuple) else (index,)
            index = tuple(torch.tensor(p) if isinstance(p, list | np.ndarray) else p for p in parts)
            values = [v if torch.is_tensor(v) else torch.tensor(v).to(tensor.dtype) for v in values]
            return function(tensor, index, *values)
        return function(*args, **kwargs)


@contextmanager
def in_use():
    with _Literals(), _Factories():
        yield


@contextmanager
def noting():
    """Give the notes on what happens meanwhile."""
    notes.__init__()
    yield notes
