from contextlib import ExitStack

import pytest

from tests.doctor.patient import Patient


@pytest.fixture
def patient(on_emulator, name):
    with ExitStack() as cleaning:
        yield Patient(name, cleaning)


@pytest.fixture
def on_lambda(patient):
    patient.move_to_lambda()
    return patient
