"""The command and the Python that a result shows must make that result again."""

import shlex

from retentate.cli.main import app
from retentate.client import Client
from retentate.client.recipes import recipe_of

COMMANDS = """
flux fit log.csv --time Date --mass Weight --unit Weight=g --area "14.6 cm2" --until 14:20 --threshold 70%
flux cleaning log --downtime "10 min"
flux compare replicates.csv --time time --flux flux --group run --by membrane
flux train whey.csv --target flux_lmh --input tmp_bar --method network --hidden 3,2 --restarts 1 --seed 4
rsm design --factor a=0:3 --factor n=1:9 --integer n --limit a=0: --factor m=PES,PVDF --centre-points 0
rsm fit filled.csv --response Flux --response Energy --factor TMP=1:4 --factor Cross-flow --transform Flux=ln
optimize filled --maximize Flux=0:40 --target Energy=1:3:6 --weight Flux=2 --fix TMP=2 --bound Cross-flow=6:9
rsm augment filled.csv --add i-optimal --runs 2
distill simulate --temperature "110 degC" --temperature "135 degC"
sem pores surface.png --masks --correct "surface.png: add 20 20 9"
""".strip().splitlines()


def test_each_result_is_made_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RETENTATE_HOME", str(tmp_path / "home"))
    app(["examples", "."], standalone_mode=False)
    monkeypatch.setattr("retentate.client.result.Result.write", lambda *_, **__: None)
    with Client() as client:

        def latest():
            return max(
                client.models.all() + client.results.all(),
                key=lambda item: item.create_time.ToNanoseconds(),
            )

        def made():
            item = (client.models if latest().kind == 2 else client.results).get(latest().name)
            return item, (item.name, item.description, item.settings, item.seed)

        for command in COMMANDS:
            app(shlex.split(command), standalone_mode=False)
            item, first = made()
            recipe = recipe_of(item)
            assert command.startswith(recipe.analysis.command)
            app(shlex.split(recipe.command)[1:-2], standalone_mode=False)
            assert made()[1] == first, recipe.command
            exec(recipe.python, {})
            assert (made()[0].version, made()[1]) == (item.version + 2, first), recipe.python
