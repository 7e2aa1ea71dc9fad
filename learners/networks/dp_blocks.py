"""torchvision's blocks without their in-place additions and activations."""

from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d
from torchvision.models import densenet, efficientnet, resnet


class _Basic(resnet.BasicBlock):
    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn1(self.conv1(x)).relu()
        return (self.bn2(self.conv2(inner)) + _shortcut(self.downsample, x)).relu()


class _Bottleneck(resnet.Bottleneck):
    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())).relu()
        return (self.bn3(self.conv3(inner)) + _shortcut(self.downsample, x)).relu()


class _Inverted(efficientnet.MBConv):
    def forward(self, input: Tensor) -> Tensor:
        return _residual(self, input)


class _Fused(efficientnet.FusedMBConv):
    def forward(self, input: Tensor) -> Tensor:
        return _residual(self, input)


class _Dense(densenet.DenseNet):
    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(adaptive_avg_pool2d(self.features(x).relu(), 1).flatten(1))


def _shortcut(downsample: nn.Module | None, x: Tensor) -> Tensor:
    return x if downsample is None else downsample(x)


def _residual(block: _Inverted | _Fused, x: Tensor) -> Tensor:
    return x + block.stochastic_depth(block.block(x)) if block.use_res_connect else block.block(x)


OUT_OF_PLACE: dict[type[nn.Module], type[nn.Module]] = {
    kind.__mro__[1]: kind for kind in (_Basic, _Bottleneck, _Inverted, _Fused, _Dense)
}
