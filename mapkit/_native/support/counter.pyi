from typing import final

@final
class Counter:
    @property
    def value(self) -> int: ...
    def add(self, amount: int) -> int: ...
