"""A studio's step that raises while a file exists."""

from pathlib import Path

from twinstep import App, Applied, TableStep

app = App()


@app.step
class Forge(TableStep):
    action = "hero.forge"
    phases = ("acquire",)
    fault: str

    def reads(self, context):
        return []

    def apply(self, context):
        if Path(self.fault).exists():
            raise ValueError("the <b>anvil</b> is cold")
        return Applied({"level": 2})
