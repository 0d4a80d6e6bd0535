"""The end of a run: the model, its test error and its report."""

from sweeps.data.arrays import Dataset
from sweeps.evaluate.importance import importance
from sweeps.evaluate.metrics import METRICS
from sweeps.evaluate.record import Record, Result
from sweeps.folder import StudyFolder, replacing
from sweeps.model.assembly import Assembly, assemble
from sweeps.search.clock import too_little_time
from sweeps.search.ledger import Ledger


def finish(ledger: Ledger, data: Dataset, folder: StudyFolder) -> None:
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

    assembly = assemble(record, data, folder)
    assembly.model.save(folder.model)
    result = result or _judged(assembly, record, data)
    with replacing(folder.report) as file:
        file.write(report_page(record.changed(result=result), data, assembly).encode(errors="replace"))
    ledger.set_result(result)


def _judged(assembly: Assembly, record: Record, data: Dataset) -> Result:
    """Test rows are scored here and nowhere else."""
    test_error = None
    if len(data.test):
        outputs = assembly.model.outputs(data.features.take(data.test))
        test_error = float(METRICS[record.setup.metric](outputs, *data.truth(data.test)))
    return Result(
        trials=len(record.trials),
        ensemble=record.setup.spec.search.ensemble,
        members={member.trial: member.factor for member in assembly.model.description.members},
        expected_error=assembly.expected_error,
        interval=assembly.interval,
        test_error=test_error,
        test_looks=(record.result.test_looks if record.result else 0) + (test_error is not None),
        importance=importance(record),
    )
