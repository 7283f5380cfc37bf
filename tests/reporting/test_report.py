import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import irtstan
from irtstan.cli import main
from irtstan.reporting.charts import Chart, Layer
from irtstan.reporting.report import render_report
from irtstan.reporting.svg import laid_out


def drawn(plot, *arguments, **options):
    ax = Figure().subplots()
    assert plot(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def test_an_item_s_curve_passes_near_its_observed_proportions(exam_fit):
    curve, dots = drawn(irtstan.plot_item, exam_fit, "item3").lines
    expected = np.interp(dots.get_xdata(), *curve.get_data())
    assert np.abs(dots.get_ydata() - expected).max() < 4 * np.sqrt(0.25 / 100)


@pytest.mark.parametrize("parameter", ["b", "theta"])
def test_recovery_sets_estimates_against_the_truth(exam, exam_fit, parameter):
    points = drawn(irtstan.plot_recovery, exam_fit, exam, parameter).lines[0]
    assert np.corrcoef(*points.get_data())[0, 1] > 0.9


def test_the_other_plots_draw_what_they_say(exam_fit):
    assert len(drawn(irtstan.plot_trace, exam_fit, "lp").lines) == 4
    assert drawn(irtstan.plot_ranks, exam_fit, "c", "item2").get_title() == "Ranks of c, item2"
    assert len(drawn(irtstan.plot_person_item_map, exam_fit).patches) == 2
    assert drawn(irtstan.plot_scores, exam_fit).lines[0].get_ydata().sum() == 1000
    information = drawn(irtstan.plot_information, exam_fit).lines[0].get_ydata()
    np.testing.assert_array_equal(information, exam_fit.information()["information"])
    with pytest.raises(irtstan.InputError, match="parameter 'd'"):
        irtstan.plot_trace(exam_fit, "d")


def test_names_stay_text_in_the_report_and_in_spreadsheets(tmp_path):
    names = ["=1+1", "<b>q2</b>", "@total", "$x^$", "-q", "+5"]
    frame = irtstan.simulate(items=6, persons=150, seed=1).to_frame().set_axis(names, axis=1)
    frame.rename(index={1: "=cmd()"}).to_csv(source := tmp_path / "answers.csv")
    out = tmp_path / "out"
    assert main(["fit", str(source), "--out", str(out), "--sampler", "grid", "--draws", "30"]) == 3
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;q2" in page and "<b>q2" not in page
    assert page.index("Not converged") < page.index("sample is small") < page.index("Reliability")
    assert not re.search(r"<link|src=|url\(|https?://", page)
    for table in out.glob("*.csv"):
        assert not re.search(r'^"?[=@]|^"?-q', table.read_text(), re.MULTILINE)
    assert len(irtstan.score(out / "items.csv", source)) == 150
    fit = irtstan.load(out)
    assert list(fit.responses.items) == names
    assert drawn(irtstan.plot_item, fit, "$x^$").get_title() == "$x^$"


def test_the_report_draws_a_chart_to_scale_without_matplotlib(exam_fit, tmp_path):
    layers = [Layer("line", [0, 5, 10], [1, 4, 3], "red")]
    chart = laid_out(Chart("", "", "", layers, y_limits=(0, 4)))
    assert chart["paths"][0][1] == "M11.1,150 150,0 288.9,50"
    assert (150, "1") in chart["y_ticks"] and (288.9, "10") in chart["x_ticks"]

    exam_fit.save(tmp_path / "fit")
    code = "import irtstan.cli, sys; irtstan.cli.main(); sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "report", tmp_path / "fit"], check=True)
    assert (tmp_path / "fit" / "report.html").read_text().count('role="img"') == 6


def words(page):
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


def table_row(page, item):
    row = re.search(rf"<tr><td><a [^>]*>{item}</a>.*?</tr>", page)[0]
    return [words(cell) for cell in row.split("</td>")]


def test_the_findings_come_first_and_sampling_last(exam_fit):
    page = render_report(exam_fit).decode()
    sections = re.findall(r'<h2 id="(\w+)"', page)
    assert sections == ["findings", "test", "items", "persons", "model", "sampling"]
    assert page.count('<figure class="card') == 20 and 'class="verdict' not in page
    assert f"alpha {exam_fit.checks.alpha:.3f}" in words(page)
    assert table_row(page, "item3")[3] == f"{exam_fit.checks.items['item_rest'][2]:.2f}"


def test_the_page_is_on_the_reported_scale(exam_fit, tmp_path):
    irtstan.write_report(exam_fit, path := tmp_path / "page.html", scale=(500, 100), cut=550)
    page, top = path.read_text(), exam_fit.score_table().iloc[-1]
    assert table_row(page, "item3")[4] == f"{500 + 100 * exam_fit.items()['difficulty'][2]:.1f}"
    assert f"20 {500 + 100 * top['mean']:.1f} {100 * top['sd']:.1f}" in words(page)
    assert f"550 {(exam_fit.abilities()['mean'] >= 0.5).mean():.1%}" in words(page)


def test_anchors_and_fixed_values_are_marked(exam):
    anchors, fixed = exam.true_items.iloc[:2], {"item5": 0.25}
    fit = irtstan.fit(exam, anchors=anchors, fixed_guess=fixed, sampler="grid", seed=1, draws=50)
    page = render_report(fit).decode()
    assert table_row(page, "item1")[0] == "item1 anchor" and table_row(page, "item5")[0] == "item5"
    assert ["fixed" in cell for cell in table_row(page, "item5")[5:8]] == [False, False, True]


def test_all_of_a_user_s_text_stays_text_and_every_option_has_its_trace(exam):
    evil, rng = "<i>'\"</script>{0}%d", np.random.default_rng(1)
    chosen = np.where(exam.to_numpy() == 1, "A", rng.choice(["B", evil], exam.shape))[:, :6]
    frame = pd.DataFrame(chosen, columns=[f"{evil}{at}" for at in range(6)])
    responses = irtstan.read_responses(frame, key=["A"] * 5 + ["B"])
    details = pd.DataFrame({evil: evil, "position": range(91, 97)}, responses.items)
    responses = replace(responses, item_details=details)
    fit = irtstan.fit(responses, title=evil, sampler="grid", seed=1, draws=50)
    page, tags, parser = render_report(fit).decode(), [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page)
    assert "i" not in tags and tags.count("script") == page.count("</script>") == 1
    assert "<h1>&lt;i&gt;" in page and "position: 96" in page and ">96</td>" in page
    assert (page.count('<polyline class="key"'), page.count('<polyline class="option"')) == (6, 12)
    first_card = page[page.index("<figure") : page.index("</figure>")]
    traces = re.findall(r'class="option"[^>]*points="(.*?)"', first_card)
    rises = [-np.diff(np.array(re.findall(r",(\d+)", x), int)[[0, -1]]).item() for x in traces]
    assert "wrong key" in first_card and min(rises) < 0 < max(rises)  # A rises, and the other falls


def test_a_fit_in_the_first_format_gets_the_report(tmp_path):
    saved = shutil.copytree(
        Path(__file__).parents[1] / "posterior/saved/format-1", tmp_path / "old"
    )
    assert main(["report", str(saved), "--title", "From 2026", "--cut", "0"]) == 0
    assert {"From 2026", "Decisions at the cuts"} <= set(
        re.findall(r"<h\d>(.*?)<", (saved / "report.html").read_text())
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_click_sorts_a_table_in_a_browser(exam_fit, tmp_path):
    click = b"<script>document.querySelectorAll('.items th')[4].click()</script></body>"
    (path := tmp_path / "page.html").write_bytes(render_report(exam_fit).replace(b"</body>", click))
    flags = "--headless --no-sandbox --disable-background-networking --dump-dom"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    order = re.findall(r"<tr><td><a [^>]*>(\w+)</a>", page)
    shown = [float(table_row(page, item)[4] or "inf") for item in order]
    assert len(order) == 20 and shown == sorted(shown) and shown[0] < -1
