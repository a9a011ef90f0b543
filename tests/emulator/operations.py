"""torch's operations on the emulated card: where their results lie, what is refused, and what waits."""

from contextlib import contextmanager

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from tests.emulator.card import CUDA
from tests.emulator.graphs import tensors_in
from tests.emulator.kernels import choose_stock_kernel

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")
_WAITING = ("_local_scalar_dense", "nonzero", "equal", "masked_select", "_unique2", "repeat_interleave")
_CONVOLUTIONS, _MATRIX_PRODUCTS = ("convolution", "convolution_backward"), ("mm", "addmm", "bmm")


class _Making:
    """What the call in progress, as Python made it, says about the tensors that its operations make."""

    on_card = None  # True or False if it names a device
    near_card = False  # it has an argument on the card


@contextmanager
def _making(**values):
    before = {name: getattr(_Making, name) for name in values}
    for name, value in values.items():
        setattr(_Making, name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            setattr(_Making, name, value)


def _is_cuda(device):
    return isinstance(device, str | torch.device) and str(device).startswith("cuda")


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        made = super().__new__(cls, "cpu")
        made.on_card = _is_cuda(device)
        return made


class Functions(TorchFunctionMode):
    """Sees calls as Python makes them, and takes the device out of them."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def _moved(self, tensor, to_card, non_blocking=False):
        if to_card == self.card.holds(tensor):
            return tensor
        if not (to_card and non_blocking) or self.card.capturing:
            self.card.wait("a copy between devices")
        with _making(on_card=to_card):
            return tensor.clone()

    def _to(self, tensor, *arguments, **named):
        places = [each for each in (*arguments, *named.values()) if isinstance(each, str | torch.device | Tensor)]
        arguments = ["cpu" if _is_cuda(each) else each for each in arguments]
        with _making(on_card=self.card.holds(tensor)):
            tensor = tensor.to(*arguments, **{key: "cpu" if _is_cuda(each) else each for key, each in named.items()})
        if not places:
            return tensor
        return self._moved(tensor, _is_cuda(places[0]) or self.card.holds(places[0]), named.get("non_blocking"))

    def __torch_function__(self, function, _, arguments=(), named=None):
        card, name, named = self.card, getattr(function, "__name__", ""), dict(named or {})
        held = bool(arguments) and card.holds(arguments[0])
        if name == "__get__":
            known = {"device": CUDA, "is_cuda": True, "is_cpu": False} if held else {}
            return known[function.__self__.__name__] if function.__self__.__name__ in known else function(*arguments)
        if name == "pin_memory":
            return arguments[0]
        if name == "to":
            return self._to(*arguments, **named)
        if name in ("cpu", "cuda"):
            return self._moved(arguments[0], name == "cuda")
        if held and getattr(function, "namespace", "").startswith("sj_"):
            choose_stock_kernel(card, function.namespace)
        if held and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        if held and name in ("tolist", "new_tensor"):
            card.wait(name)
        on_card = _is_cuda(named["device"]) if named.get("device") is not None and name != "_parse_to" else None
        if named.get("generator") and getattr(named["generator"], "on_card", False) != bool(on_card or held):
            raise RuntimeError("Expected a generator on the tensor's device")
        if on_card is not None:
            named["device"] = "cpu"
        if on_card and name in ("tensor", "as_tensor"):
            card.wait(name)
        with _making(on_card=on_card, near_card=any(map(card.holds, tensors_in(arguments)))):
            returned = function(*arguments, **named)
        if held and name in _RECURRENT and torch.backends.cudnn.enabled and returned[0].requires_grad:
            returned[0].register_hook(lambda _, training=arguments[6]: None if training else _refuse_backward())
        return card.take(returned) if on_card or (held and name == "new_tensor") else returned


def _refuse_backward():
    raise RuntimeError("cudnn RNN backward can only be called in training mode")


def _allows_tf32(convolution):
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    if hasattr(torch.backends, "fp32_precision"):
        return (cudnn.conv if convolution else matmul).fp32_precision == "tf32"
    return (cudnn if convolution else matmul).allow_tf32


def _tf32(tensor):
    """Rounded to 10 bits after the point."""
    return ((tensor.view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)


def _channels_first(tensor):
    """oneDNN overruns a buffer in the gradient of a narrow, strided 1 x 1 convolution whose channels are last."""
    return tensor.clone(memory_format=torch.contiguous_format)


class Operations(TorchDispatchMode):
    """Sees each operation that would launch a kernel, in backward passes too."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def _check(self, name, operation, tensors):
        card = self.card
        on_cpu = [each for each in tensors if not card.holds(each) and each.dim() and each.numel()]
        if name == "copy_":
            if on_cpu or not card.holds(tensors[0]):
                card.wait("a copy between devices")
        elif name in _INDEXING and on_cpu and card.holds(tensors[0]) and not any(map(torch.is_floating_point, on_cpu)):
            card.wait("indexing by a CPU tensor")
        elif on_cpu or (operation._schema.is_mutable and not card.holds(tensors[0])):
            raise RuntimeError(f"Expected all tensors to be on the same device: {operation}")
        if name in _WAITING or (name == "index" and any(each.dtype == torch.bool for each in tensors[1:])):
            card.wait(name)

    def _in_precision(self, name, operation, dtype):
        rounds = dtype == torch.float32 and _allows_tf32(name in _CONVOLUTIONS) and self.card.capability >= 8
        self.card.products.append("tf32" if rounds else str(dtype).removeprefix("torch."))

        def product(*given, **named):
            if name == "convolution_backward" and given[2].shape[2:] == (1, 1):
                given = tree_map_only(Tensor, _channels_first, given)
            return operation(*(tree_map_only(Tensor, _tf32, given) if rounds else given), **named)

        return product

    def __torch_dispatch__(self, operation, _, arguments=(), named=None):
        card, name, named = self.card, operation.overloadpacket.__name__, named or {}
        tensors = tensors_in((arguments, named))
        reads_card = any(map(card.holds, tensors))
        on_card = _Making.on_card
        if on_card is None:
            on_card = reads_card if tensors else _Making.near_card
            if reads_card:
                self._check(name, operation, tensors)
            if name == "copy_":
                on_card = card.holds(tensors[0])
        if not (on_card or reads_card) or operation.is_view or "empty" in name or name == "_unsafe_view":
            returned = operation(*arguments, **named)
        elif name in _CONVOLUTIONS + _MATRIX_PRODUCTS:
            returned = card.run(name, self._in_precision(name, operation, tensors[0].dtype), arguments, named)
        else:
            returned = card.run(name, operation, arguments, named)
        if on_card and not operation.is_view:
            for each in tensors_in(returned):
                card.take(each)
        return returned
