"""The end of a run: the model, its test error and its report."""

from sweeps.data.dataset import Dataset
from sweeps.evaluate.metrics import METRICS
from sweeps.files import write_text
from sweeps.model.build import BuiltModel, build_model
from sweeps.search.budget import too_little_time
from sweeps.search.importance import importance
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Result
from sweeps.store.recorder import Recorder


def finish(ledger: Recorder, data: Dataset, folder: StudyFolder) -> None:
    """The files first, then the one transaction that says they are there."""
    record = ledger.record
    search, result = record.setup.spec.search, record.current_result
    if not record.trials:
        raise too_little_time(search.time or 0)
    if result and result.ensemble != search.ensemble:
        result = None
    if not record.best or (result and folder.model.exists() and folder.report.exists()):
        return
    from sweeps.report.html.page import report_page

    built = build_model(record, data, folder)
    built.model.save(folder.model)
    result = result or _judged(built, record, data)
    write_text(folder.report, report_page(record.changed(result=result), data, built))
    ledger.set_result(result)


def _judged(built: BuiltModel, record: Record, data: Dataset) -> Result:
    """Test rows are scored here and nowhere else."""
    test_error = None
    if len(data.test):
        outputs = built.model.outputs(data.features.take(data.test))
        test_error = float(METRICS[record.setup.metric](outputs, *data.y_and_weights(data.test)))
    return Result(
        trials=len(record.trials),
        ensemble=record.setup.spec.search.ensemble,
        members={member.trial: member.factor for member in built.model.metadata.members},
        expected_error=built.expected_error,
        interval=built.interval,
        test_error=test_error,
        test_looks=(record.result.test_looks if record.result else 0) + (test_error is not None),
        importance=importance(record),
    )
