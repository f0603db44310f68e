import pytest

from coatcheck.imports.results import Unreadable
from coatcheck.imports.tenants import read_tenants

DEFAULT = "identities_and_values"


@pytest.mark.parametrize(
    ("installed", "tier"),
    [
        ("2026-09-20", "off"),
        ("2026-09-21", "identities"),
        ("2026-10-09T23:59:00Z", "identities"),
        ("2026-10-10", DEFAULT),
        ("21.09.2026", "identities"),
        ("9/21/2026", "identities"),
        ("2026/9/5", "off"),
        ("Sep 21, 2026", "identities"),
        ("01/02/2026", "off"),
    ],
)
def test_the_install_date_gives_the_tier(installed, tier):
    assert read_tenants(f"Tenants\n\nName;Install date\nacme;{installed}\n", "csv") == {"acme": tier}


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("tenant,installed,tier\na,2025-01-01,Identities\nb,2025-01-01,\n", "csv"),
        ('[{"tenant": "a", "tier": "identities"}, {"tenant": "b", "installed": "2025-01-01", "tier": null}]', "json"),
        ('[[tenants]]\nname = "a"\ntier = "identities"\n[[tenants]]\nname = "b"\ninstalled = 2025-01-01', "toml"),
    ],
)
def test_a_chosen_tier_wins(text, format):
    assert read_tenants(text, format) == {"a": "identities", "b": "off"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tenant,installed\nacme,11/01/2026", "row 2: the install date could be day/month or month/day"),
        ("tenant,installed\nacme,", "row 2: the install date is missing"),
        ("tenant,installed\nacme,1970-01-01", "row 2: the install date is missing"),
        ("tenant,installed,teir\nacme,2025-01-01,identities", 'column "teir"'),
        ("tenant,tier\nacme,none", "row 2: the tier is not one of"),
        ("tenant,tier\nacme,off\nacme,identities", "row 3: this tenant stands in an earlier row"),
    ],
)
def test_doubt_never_means_a_weaker_tier(text, cause):
    with pytest.raises(Unreadable, match=cause):
        read_tenants(text, "csv")
