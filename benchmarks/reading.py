"""Reading: large tables against pandas, a year of ENEM in bounded memory, and each format."""

import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

import irtstan
from benchmarks.common import command, options, show, stored, verdict, whole_process

AREAS = "CN", "CH", "LC", "MT"
DISTINCT_ROWS = 20_000  # the rest of the microdata repeats these under other ids


def fastest(function, *arguments, **settings):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        function(*arguments, **settings)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def against_pandas(persons, scratch):
    path, found = scratch / "y.csv", {}
    for name, missing, ids in (("complete", 0, False), ("10% gaps", 0.1, False), ("ids", 0, True)):
        exam = irtstan.simulate(items=45, persons=persons, missing=missing, seed=1)
        irtstan.write_responses(exam, path, persons=ids)
        found[name] = {
            "irtstan": fastest(irtstan.read_responses, path),
            "pandas": fastest(pd.read_csv, path),
        }
    return found


def formats(persons, scratch):
    frame = irtstan.simulate(items=45, persons=persons, seed=1).to_frame().astype(int)
    strings = ["".join(map(str, row)) for row in frame.to_numpy()]
    frame.to_csv(scratch / "y.csv")
    frame.map("BA".__getitem__).to_csv(scratch / "options.csv")
    frame.reset_index().melt("person").to_csv(scratch / "long.csv", index=False)
    np.savetxt(scratch / "aligned.dat", frame, "%4d")
    (scratch / "packed.dat").write_text("".join(f"{n:9} {x}\n" for n, x in enumerate(strings)))
    frame.to_parquet(scratch / "y.parquet")
    pyreadstat.write_sav(frame, str(scratch / "y.sav"))
    settings = {
        "y.csv": {},
        "options.csv": {"key": ["A"] * 45},
        "long.csv": {"long": "person,variable,value"},
        "aligned.dat": {},
        "packed.dat": {"packed": "11-55"},
        "y.parquet": {},
        "y.sav": {},
    }
    found = {x: fastest(irtstan.read_responses, scratch / x, **y) for x, y in settings.items()}
    script = f"import irtstan; irtstan.read_responses({str(scratch / 'y.csv')!r})"
    return found | {"y.csv, whole process": whole_process([sys.executable, "-c", script])["wall"]}


def write_year(rows, scratch):
    """INEP's two files, with the 76 columns of 2023. Seven in ten are present for mathematics."""
    rng, letters = np.random.default_rng(1), np.array(list("ABCDE"))
    exam = irtstan.simulate(items=45, persons=DISTINCT_ROWS, model="3pl", seed=1)
    key, truth = rng.integers(0, 5, 45), exam.true_items
    bank = pd.DataFrame({"CO_ITEM": exam.items, "SG_AREA": "MT", "TX_GABARITO": letters[key]})
    bank = bank.assign(IN_ITEM_ABAN=0, NU_PARAM_A=truth["a"].array, NU_PARAM_C=truth["c"].array)
    bank["NU_PARAM_B"] = (truth["b"] / truth["a"]).array
    official = irtstan.score(bank, exam, convention="inep")["score"].round(1)
    orders = np.array([rng.permutation(45) for _ in range(4)])
    booklets = (
        bank.assign(CO_ITEM=range(1, 46))
        .iloc[order]
        .assign(CO_POSICAO=range(136, 181), CO_PROVA=1211 + n)
        for n, order in enumerate(orders)
    )
    pd.concat(booklets).to_csv(scratch / "ITENS_PROVA_2023.csv", sep=";", index=False)

    colour = rng.integers(0, 4, DISTINCT_ROWS)
    chosen = (key + (1 - exam.matrix()) * rng.integers(1, 5, exam.shape)) % 5
    answers = list(map("".join, letters[np.take_along_axis(chosen, orders[colour], 1)]))
    keys = list(map("".join, letters[key[orders[colour]]]))
    columns = {f"TP_{n}": rng.integers(0, 10, DISTINCT_ROWS) for n in range(25)}
    columns |= {f"NO_MUNICIPIO_{n}": "São José dos Campos" for n in range(4)}
    for area in AREAS:
        columns[f"TP_PRESENCA_{area}"] = (rng.random(DISTINCT_ROWS) < 0.7).astype(int)
        columns |= {f"CO_PROVA_{area}": 1211 + colour, f"NU_NOTA_{area}": official}
        columns |= {f"TX_RESPOSTAS_{area}": answers, f"TX_GABARITO_{area}": keys}
    columns |= {f"Q{n:03}": rng.choice(letters, DISTINCT_ROWS) for n in range(1, 26)}
    table = pd.DataFrame(columns | {"TP_LINGUA": 0})
    header, *lines = table.to_csv(sep=";", index=False).encode("latin-1").splitlines(keepends=True)
    with (scratch / "MICRODADOS_ENEM_2023.csv").open("wb") as file:
        file.write(b"NU_INSCRICAO;" + header)
        for row in range(rows):
            file.write(b"%d;%b" % (210_000_000_000 + row, lines[row % DISTINCT_ROWS]))


def enem(rows, scratch):
    write_year(rows, scratch)
    people, items = scratch / "MICRODADOS_ENEM_2023.csv", scratch / "ITENS_PROVA_2023.csv"
    with zipfile.ZipFile(scratch / "enem.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for path in (people, items):
            file.write(path, f"DADOS/{path.name}")
    runs = {
        "CSV": [people, items],
        "CSV, sample of 10,000": [people, items, "--sample", 10_000, "--seed", 1],
        "zip, two columns kept": [*[scratch / "enem.zip"] * 2, "--keep", "Q006,NO_MUNICIPIO_0"],
    }
    return {
        name: command("enem", *words, "--area", "MT", "--out", scratch / "mt.csv")
        | {"input_gb": words[0].stat().st_size / 1e9}
        for name, words in runs.items()
    }


def main():
    chosen = options(__doc__, "pandas", "formats", "enem")

    def measured(name, function, size):
        with tempfile.TemporaryDirectory() as scratch:
            return stored(chosen.out / "reading", f"{name}-{size}", function, size, Path(scratch))

    if "pandas" in chosen.only:
        persons = 1_000_000 if chosen.full else 200_000
        for name, seconds in measured("pandas", against_pandas, persons).items():
            claim = f"{persons:,} x 45, {name} ({seconds['irtstan']:.2f} s), over pandas.read_csv"
            verdict(claim, seconds["irtstan"] / seconds["pandas"], most=1.5)
    if "formats" in chosen.only:
        sizes = 100, 100_000 if chosen.full else 10_000
        table = {f"{size:,} x 45": measured("formats", formats, size) for size in sizes}
        show("Seconds to read", pd.DataFrame(table))
    if "enem" in chosen.only:
        rows = 4_000_000 if chosen.full else 200_000
        table = pd.DataFrame(measured("enem", enem, rows)).T
        show(f"irtstan enem on {rows:,} rows", table[["input_gb", "wall", "cpu", "peak_mb"]])
        verdict("peak MB", table["peak_mb"].max(), most=1000)


if __name__ == "__main__":
    main()
