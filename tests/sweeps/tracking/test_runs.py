from sweeps.tracking.runs import charted_param, trial_params


def test_layer_sizes_are_charted_as_words_so_that_deeper_networks_are_not_dropped(tmp_path, quick_run):
    space = {"hidden": [[4], [8], [8, 4]], "epochs": 1}
    record = quick_run(tmp_path, sampler="grid", space=space).record
    axis = charted_param(record.setup, "hidden")
    assert {trial_params(record.setup, trial)[axis] for trial in record.trials} == {"[4]", "[8]", "[8, 4]"}
