"""Lightning, Accelerate and the Hugging Face Trainer train the rows, and resume bit for bit."""

import pytest

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
# The frameworks give advice of their own, about workers, loggers and the like.
pytestmark = [pytest.mark.needs("torch"), pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
nn, close = torch.nn, torch.testing.assert_close

ROWS = 6
# Every batch reads every row, so that nn.Embedding's dense AdamW agrees.
DATA = [{"ids": torch.arange(ROWS).roll(n), "labels": torch.tensor(n / 4)} for n in range(8)]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")


def layers(is_ours, seed=0):
    torch.manual_seed(seed)
    with torch.device("cpu"):
        rows, head = nn.Embedding(ROWS, 3), nn.Linear(3 * ROWS, 1)
    if not is_ours:
        return rows, head
    ours = mt.Embedding(3)
    ours.table.assign(torch.arange(ROWS, device="cpu"), rows.weight.detach())
    return ours, head


def loss_of(model, ids, labels):
    return (model.head(model.rows(ids).flatten(1))[:, 0] - labels).square().mean()


def assert_alike(ours, theirs, resumed):
    with torch.no_grad():
        close(ours.rows(torch.arange(ROWS)), theirs.rows.weight)
        assert not torch.allclose(theirs.rows.weight, layers(False)[0].weight, atol=1e-3)
    close(resumed.state_dict(), ours.state_dict(), rtol=0, atol=0)


@pytest.mark.needs("lightning")
def test_lightning(tmp_path):
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self, *arguments):
            super().__init__()
            self.rows, self.head = layers(*arguments)

        def training_step(self, batch):
            return loss_of(self, **batch)

        def configure_optimizers(self):
            optimizer = torch.optim.AdamW(self.parameters(), 0.05)
            return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]

    def fit(model, epochs, start=None):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
        habits = {"gradient_clip_val": 0.5, "accumulate_grad_batches": 2}
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=epochs, **quiet, **habits)
        trainer.fit(model, torch.utils.data.DataLoader(DATA, 2), ckpt_path=start)
        trainer.save_checkpoint(tmp_path / f"{epochs}.ckpt")
        return model

    fit(Model(True), 1)
    resumed = fit(Model(True, 1), 3, tmp_path / "1.ckpt")
    assert_alike(fit(Model(True), 3), fit(Model(False), 3), resumed)


@pytest.mark.needs("accelerate")
def test_accelerate(tmp_path):
    from accelerate import Accelerator

    def fit(epochs, *arguments, start=None):
        accelerator, model = Accelerator(cpu=True, gradient_accumulation_steps=2), nn.Module()
        model.rows, model.head = layers(*arguments)
        optimizer, loader = (
            torch.optim.AdamW(model.parameters(), 0.05),
            torch.utils.data.DataLoader(DATA, 2),
        )
        model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
        if start:
            accelerator.load_state(start)
        for batch in [*loader] * epochs:
            with accelerator.accumulate(model):
                accelerator.backward(loss_of(model, **batch))
                if accelerator.sync_gradients:
                    accelerator.clip_grad_norm_(model.parameters(), 0.5)
                optimizer.step()
                optimizer.zero_grad()
        accelerator.save_state(tmp_path / str(epochs))
        return model

    fit(1, True)
    assert_alike(
        resumed=fit(2, True, 1, start=tmp_path / "1"), ours=fit(3, True), theirs=fit(3, False)
    )


@pytest.fixture
def pretrained():
    import transformers

    class Config(transformers.PretrainedConfig):
        model_type = "rows"

    class Model(transformers.PreTrainedModel):
        config_class = Config

        def __init__(self, config=None, is_ours=True, seed=0):
            super().__init__(config or Config())
            self.post_init()
            self.rows, self.head = layers(is_ours, seed)

        def forward(self, ids, labels):
            return {"loss": loss_of(self, ids, labels)}

    return Model


@pytest.mark.needs("transformers")
def test_the_hugging_face_trainer(pretrained, tmp_path):
    from transformers import Trainer, TrainingArguments

    def fit(name, model, start=None):
        settings = {"learning_rate": 0.05, "weight_decay": 0.1, "warmup_steps": 2, "max_steps": 8}
        settings |= {"per_device_train_batch_size": 2, "save_steps": 4, "use_cpu": True}
        arguments = TrainingArguments(tmp_path / name, report_to=[], disable_tqdm=True, **settings)
        Trainer(model, arguments, train_dataset=DATA).train(start)
        return model

    ours, theirs = fit("ours", pretrained()), fit("theirs", pretrained(is_ours=False))
    assert_alike(ours, theirs, fit("on", pretrained(seed=1), f"{tmp_path}/ours/checkpoint-4"))


@pytest.mark.needs("transformers")
@pytest.mark.parametrize("most", ["1GB", 40])
def test_from_pretrained(pretrained, tmp_path, most):
    model = pretrained()
    model.rows(torch.arange(500))
    model.save_pretrained(tmp_path, max_shard_size=most)
    assert (len([*tmp_path.glob("*.safetensors")]) > 1) == (most == 40)
    loaded = pretrained.from_pretrained(tmp_path).train()
    close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    for each in (model, loaded):
        each.rows(torch.tensor([7, 900])).sum().backward()
        torch.optim.SGD(each.parameters(), 1).step()
    close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.needs("transformers")
def test_an_id_map_comes_from_pretrained(pretrained, tmp_path):
    class Numbered(pretrained):
        def __init__(self, config=None):
            super().__init__(config, is_ours=False)
            self.ids = mt.IdMap(9, str)

    (model := Numbered()).ids(["a", "b"])
    model.save_pretrained(tmp_path)
    assert Numbered.from_pretrained(tmp_path).ids(["b", "z"]).tolist() == [2, 0]
