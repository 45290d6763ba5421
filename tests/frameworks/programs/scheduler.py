"""Runs one model in the default context, then in contexts of 10 and 40 SMs.

The default context is chosen by setting the null one. The expected results come from the CPU.
"""

import copy

import driver
import torch
from probes import SmProbe
from report import finish, observe, verdict
from torch_probes import collect, launch_here, launch_in_backward, launch_on_pool_stream

torch.manual_seed(0)
torch.backends.cudnn.allow_tf32 = False


def forward(model, inputs):
    linear, convolution = model
    return [linear(inputs[0]), convolution(inputs[1])]


def loss_of(outputs):
    return sum(output.square().sum() for output in outputs)


def gradients_of(model):
    return [parameter.grad for parameter in model.parameters()]


class Case:
    def __init__(self):
        self.reference = torch.nn.ModuleList(
            [torch.nn.Linear(128, 128), torch.nn.Conv2d(30, 5, 3, padding=1)]
        )
        inputs = [torch.randn(64, 128), torch.randn(50, 30, 10, 5)]
        self.model = copy.deepcopy(self.reference).cuda()
        self.inputs = [tensor.cuda() for tensor in inputs]
        self.expected = forward(self.reference, inputs)
        loss_of(self.expected).backward()
        self.probe = SmProbe()
        self.contexts = {"default": None, "default_again": None}

    def create_contexts(self):
        self.contexts |= {"small": driver.create_context(10), "large": driver.create_context(40)}
        return [driver.granted_sms(self.contexts[name]) for name in ("small", "large")]

    def count_sms(self, launch):
        launch(self.probe)
        return len(collect(self.probe))

    def run_in(self, name):
        driver.use(self.contexts[name])
        self.model.zero_grad()
        outputs = forward(self.model, self.inputs)
        seen = {"output": verdict(outputs, self.expected), "forward": self.count_sms(launch_here)}
        launch_in_backward(self.probe, outputs[1])
        # The loss comes late, so a backward pass that does not wait for it goes wrong.
        torch.cuda._sleep(50_000_000)
        loss_of(outputs).backward()
        seen["gradients"] = verdict(gradients_of(self.model), gradients_of(self.reference))
        seen["backward"] = len(collect(self.probe))
        seen["pool"] = self.count_sms(launch_on_pool_stream)
        return seen


case = Case()
observe("mps", driver.attribute, driver.MPS_ENABLED)
observe("granted", case.create_contexts)
for context in ("default", "small", "large", "default_again"):
    observe(context, case.run_in, context)
finish()
