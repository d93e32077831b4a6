import pytest

from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.tables.loading import load_dataset


class Loaded:
    def __init__(self, dataset, report):
        self.dataset, self.report, self.output = dataset, report, dataset.output
        self.features = {feature.name: feature for feature in dataset.features}
        self.kinds = {name: str(feature.kind) for name, feature in self.features.items()}
        self.roles = {column.name: str(column.role) for column in report.columns}
        self.notes = "\n".join(report.notes)

    @property
    def values(self):
        """Each column as plain values, with None for missing."""
        values = {}
        for feature, column in zip(self.dataset.features, self.dataset.columns, strict=True):
            cells = column.tolist()
            if not feature.is_ordered:
                cells = [feature.categories[code] if code >= 0 else None for code in cells]
            values[feature.name] = [cell if cell == cell else None for cell in cells]
        target, labels = self.dataset.target.tolist(), self.output.labels
        return values | {self.output.name: [labels[n] for n in target] if labels else target}


@pytest.fixture
def load(save):
    """Load DATA, or the content of a CSV file, with options of either kind."""

    def load(data, **options):
        if isinstance(data, bytes) or (isinstance(data, str) and "\n" in data):
            data = save(data)
        source = {k: options.pop(k) for k in SourceOptions.__dataclass_fields__ if k in options}
        return Loaded(*load_dataset(data, SourceOptions(**source), ColumnOptions(**options)))

    return load
