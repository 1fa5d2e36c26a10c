"""Every public class and function has a docstring with an example, and the example runs."""

import doctest
import inspect

import matplotlib.pyplot as plt
import pytest

import sketchlearn as sl

MODULES = [sl, sl.features, sl.guarantees, sl.metrics, sl.reduction, sl.report, sl.sensing]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if callable(getattr(module, name))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name):
    # The examples get no names from outside, so each works when it is pasted by itself.
    own, *methods = doctest.DocTestFinder(exclude_empty=False).find(PUBLIC[name], name, globs={})
    assert own.examples and "Examples\n" in own.docstring, f"{name} has no example"
    runner, report = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
    for test in (own, *methods):
        runner.run(test, out=report.append)
    plt.close("all")
    assert runner.failures == 0, "".join(report)


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])])
def test_a_function_describes_every_parameter(name):
    section = inspect.getdoc(PUBLIC[name]).partition("Parameters\n---")[2].split("\n\n")[0]
    entries = [line.partition(" : ")[0] for line in section.splitlines() if line[:1] != " "]
    described = {word.strip(" *") for entry in entries for word in entry.split(",")}
    assert set(inspect.signature(PUBLIC[name]).parameters) <= described
