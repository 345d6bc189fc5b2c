"""Whether an agent could pass a task from what it is told, and is not told the answer.

`needs` and `texts` find what the hidden tests take for granted, `interface` puts that into words,
and `leaks` finds a mined task's answer in an arm. None of them runs any code.
"""
