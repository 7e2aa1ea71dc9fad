import pytest
import torch


@pytest.fixture(autouse=True)
def _float32(monkeypatch):
    """Runs are stored and resumed in it, where a newer CPU would choose bfloat16."""
    older = dict(torch.cpu.get_capabilities(), avx512_bf16=False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: older)
