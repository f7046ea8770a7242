import shutil
import tempfile
from pathlib import Path

import pytest

from support.swtpm import Swtpm
from support.vault import Vault


@pytest.fixture
def make_vault(make_instance):
    """Gives a function that takes init's flags. The vault is configured but not started."""
    return lambda *flags: Vault(make_instance(init=False), *flags)


@pytest.fixture
def vault(make_vault):
    """Running, on a development root file."""
    return make_vault().start()


@pytest.fixture
def make_tpm():
    made = []

    def make(**options):
        made.append(Swtpm(Path(tempfile.mkdtemp(prefix="tower-tpm-")), **options))
        return made[-1]

    yield make
    for each in made:
        each.power_off()
        shutil.rmtree(each.folder)


@pytest.fixture
def tpm(make_tpm):
    return make_tpm()
