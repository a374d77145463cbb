"""A method that chooses other methods."""

from abc import abstractmethod

from napari_restore.contract import Method, Task
from napari_restore.pipeline.execute import Input


class Adviser(Method):
    """Looks at an array and names the methods to run. Only those reach the recipe's steps."""

    @abstractmethod
    def advise(self, given: Input, task: Task) -> tuple[list[Method], list[str]]:
        """Return the methods, and sentences that say what was found and what will be done."""
