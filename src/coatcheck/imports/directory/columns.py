"""Decides which column of a directory holds what, from its heading and a sample of its cells."""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum

from coatcheck.imports.directory.names import looks_like_a_name, words_of
from coatcheck.imports.formats.sheets import Sheet
from coatcheck.imports.results import Remarks, Unreadable, heading_key
from coatcheck.shield.policy.vetting import is_filler


class Role(StrEnum):
    ID = "id"
    USER_ID = "user-id"
    """An id that in some systems is also the username."""
    STAFF_NUMBER = "staff-number"
    """An id that guests and contractors lack."""
    NAME = "name"
    GIVEN_NAME = "given-name"
    MIDDLE_NAME = "middle-name"
    SURNAME = "surname"
    SECOND_SURNAME = "second-surname"
    EMAIL = "email"
    USERNAME = "username"
    ALIAS = "alias"
    """Further names, usernames or addresses."""
    IGNORE = "ignore"


# If a file has two columns with the same role, the heading that is listed first here is preferred.
_HEADINGS = {
    Role.ID: """id object_id sys_id object_guid guid uuid entry_uuid external_directory_object_id person_id unique_id
        okta_id objekt_id id_de_objeto id_del_objeto identificador""",
    Role.USER_ID: "user_id uid benutzer_id id_de_usuario id_usuario",
    Role.STAFF_NUMBER: """employee_id employee_number employee_no employee_nr emp_id emp_no staff_id staff_number
        staff_no personnel_number worker_id personalnummer personalnr pers_nr mitarbeiternummer mitarbeiter_nr
        mitarbeiter_id id_de_empleado id_empleado id_del_empleado numero_de_empleado numero_empleado no_de_empleado
        no_empleado num_empleado codigo_de_empleado legajo""",
    Role.NAME: """display_name full_name name names formatted employee_name legal_name person_name contact_name
        anzeigename vollstandiger_name voller_name vor_und_nachname name_vorname nachname_vorname mitarbeitername
        nombre_para_mostrar nombre_completo nombre_y_apellidos nombre_y_apellido apellidos_y_nombre nombre
        nombre_del_empleado person employee mitarbeiter mitarbeiterin empleado persona cn common_name""",
    Role.GIVEN_NAME: """given_name given_names first_name first forename fname vorname vornamen nombre_de_pila nombres
        primer_nombre preferred_first_name rufname""",
    Role.MIDDLE_NAME: "middle_name middle_names zweiter_vorname segundo_nombre",
    Role.SURNAME: """surname last_name family_name last sn lname nachname familienname zuname apellidos apellido
        primer_apellido apellido_paterno preferred_last_name maiden_name birth_name geburtsname""",
    Role.SECOND_SURNAME: "segundo_apellido apellido_materno apellido_2",
    Role.EMAIL: """primary_email primary_email_address primary_smtp_address mail email email_address mail_address
        work_email business_email company_email office_email email_adresse mail_adresse
        geschaftliche_email dienstliche_email correo
        correo_electronico direccion_de_correo direccion_de_correo_electronico direccion_de_email correo_e
        emails email_addresses email_adressen correos windows_email_address new_primary_email proxy_addresses
        proxy_adressen direcciones_de_proxy direcciones_proxy other_mails other_mailbox second_email secondary_email
        alternate_email alternate_email_address alternative_email alternative_email_adresse other_email other_emails
        work_secondary_email home_secondary_email personal_email private_email home_email recovery_email
        authentication_email email_aliases non_editable_aliases correo_alternativo correo_personal im_addresses""",
    Role.USERNAME: """username usernames sam_account_name login login_name login_id logon_name user_logon_name
        account_name benutzername anmeldename benutzeranmeldename benutzerkennung kennung benutzer nombre_de_usuario
        usuario user_principal_name upn benutzerprinzipalname nombre_principal_de_usuario
        nombre_principal_del_usuario on_premises_sam_account_name on_premises_user_principal_name mail_nickname user""",
    Role.ALIAS: """alias aliases aliase other_names former_name former_names previous_name preferred_name nickname
        also_known_as aka spitzname fruherer_name weitere_namen apodo otros_nombres""",
}
_ROLES = {heading_key(it): (role, rank) for role, listed in _HEADINGS.items() for rank, it in enumerate(listed.split())}
_BRACKETED_REMARK = re.compile(r"\[[^\[\]]*\].*|\([^()]*\)")
_PATH_AFFIX = re.compile(r"^(?:(?:profile|user|sys_user|name|attributes|properties)\.)+|\.(?:value|address)$", re.I)
_NUMBER_SIGN = re.compile(r"(?:#|№|\bN[º°])\.?\s*$", re.IGNORECASE)
_NUMBERED = re.compile(r"(?<=\D)\d$")
_SECRET = re.compile(r"passw|kennwort|contrasena|pwd|secret|credential|token|^clave|^pin$")
_ANOTHER_PERSON = re.compile(
    "manager|supervisor|reportsto|assistant|sponsor|(cre|upd)atedby|vorgesetzt|jefe|responsable"
)
_PLACE = re.compile(
    "city|street|state|country|location|office|company|department|stadt|^ort$|standort|strasse|firma|abteilung|ciudad|empresa"
)


def role_of(heading: str) -> tuple[Role, int] | None:
    """A heading's role, and its rank among the headings with that role."""
    bare = _PATH_AFFIX.sub("", _BRACKETED_REMARK.sub("", heading[:200]))
    key = heading_key(bare)
    # "Name (Manager)" is not the person's name.
    if _is_another_persons(heading) or _holds_secrets(heading) or (_names_a_place(heading) and "name" in key):
        return None
    # "Employee #" is not "Employee".
    with_number = heading_key(_NUMBER_SIGN.sub("number", bare))
    return _ROLES.get(with_number) or _ROLES.get(key) or _ROLES.get(_NUMBERED.sub("", key))


def chosen_roles(choices: Iterable[str]) -> dict[str, Role]:
    """Parses the values of `--column HEADING=ROLE`."""
    try:
        return {heading: Role(role.strip().lower()) for heading, role in (it.rsplit("=", 1) for it in choices)}
    except ValueError:
        raise Unreadable(f"--column takes HEADING=ROLE; the roles are {', '.join(Role)}") from None


def _holds_secrets(heading: str) -> bool:
    return bool(_SECRET.search(heading_key(heading)))


def _is_another_persons(heading: str) -> bool:
    return bool(_ANOTHER_PERSON.search(heading_key(heading)))


def _names_a_place(heading: str) -> bool:
    """Whether this is a column of towns or firms, whose values often look like people's names."""
    return bool(_PLACE.search(heading_key(heading)))


ID_ROLES = (Role.ID, Role.USER_ID, Role.STAFF_NUMBER)
Columns = dict[Role, list[int]]

# What Export-Csv writes for a property with several values.
_LOST_LIST = re.compile(r"System\.(?:\w+\[\]$|Collections\.)|Microsoft\.[\w.]+Collection$")
_STAFF_NUMBER = re.compile(r"[A-Z]{0,4}-?\d[\d.,-]*")
_HOLDS_ADDRESS = re.compile(r"\w@[\w-]+\.\w")


def assign_roles(sheet: Sheet, chosen: Mapping[str, Role], remarks: Remarks) -> Columns:
    """The columns of each role, preferred one first. `chosen` overrides the known headings. Empty columns get none."""
    roles = {column: found for column, heading in enumerate(sheet.headings) if (found := role_of(heading))}
    overrides = {at: (role, -1) for heading, role in chosen.items() for at in readable_columns(sheet, heading, role)}
    columns: Columns = {role: [] for role in Role}
    for column, (role, _) in sorted((roles | overrides).items(), key=lambda item: item[1][1]):
        sample = sheet.sample(column)
        if role is not Role.IGNORE and any(map(_LOST_LIST.match, sample)):
            remarks.warnings.append(
                f"Column {sheet.label(column)} is not read: PowerShell wrote the name of a type in place of its values."
                " Export them with -join ';'."
            )
        elif role is Role.NAME and column not in overrides and _holds_staff_numbers(sheet.headings[column], sample):
            columns[Role.STAFF_NUMBER].append(column)
        elif sample and role is not Role.IGNORE:
            columns[role].append(column)
    _reassign_partial_names(sheet, columns, overrides)
    for column, heading in enumerate(sheet.headings):
        if column not in roles and column not in overrides and not _holds_secrets(heading):
            _warn_if_personal(sheet, column, remarks)
    return columns


def readable_columns(sheet: Sheet, heading: str, role: Role) -> list[int]:
    if _holds_secrets(heading) and role is not Role.IGNORE:
        raise Unreadable(f'column "{heading}" holds passwords or the like, and is never read')
    return sheet.columns_called(heading)


def _holds_staff_numbers(heading: str, sample: list[str]) -> bool:
    """A column "Employee" may hold either names or numbers."""
    is_vague = heading_key(heading).startswith(("employee", "person", "mitarbeiter", "empleado"))
    return is_vague and 2 * sum(bool(_STAFF_NUMBER.fullmatch(cell)) for cell in sample) > len(sample)


def _reassign_partial_names(sheet: Sheet, columns: Columns, overrides: Mapping[int, object]) -> None:
    """Beside "Vorname", "Name" may be the surname. Beside "Apellidos", "Nombre" may be the given name."""
    for present, absent in ((Role.GIVEN_NAME, Role.SURNAME), (Role.SURNAME, Role.GIVEN_NAME)):
        for column in columns[Role.NAME]:
            if column in overrides or heading_key(sheet.headings[column]) not in ("name", "nombre"):
                continue
            if columns[present] and not columns[absent] and not _includes(sheet, column, columns[present][0]):
                columns[absent].append(column)
        columns[Role.NAME] = [column for column in columns[Role.NAME] if column not in columns[absent]]


def _includes(sheet: Sheet, whole: int, part: int) -> bool:
    """Whether in most rows the name in column `whole` contains the one in column `part`, and more."""
    pairs = [(cells[whole], cells[part]) for _, cells in sheet.rows[:1000] if whole in cells and part in cells]
    return 2 * sum(words_of(half) < words_of(name) for name, half in pairs) >= len(pairs)


def _warn_if_personal(sheet: Sheet, column: int, remarks: Remarks) -> None:
    if _is_another_persons(sheet.headings[column]):
        return
    sample = [cell[:300] for cell in sheet.sample(column) if not is_filler(cell)]
    names = 0 if _names_a_place(sheet.headings[column]) else sum(map(looks_like_a_name, sample))
    addresses = sum(bool(_HOLDS_ADDRESS.search(cell)) for cell in sample)
    for what, role, found in (("addresses", Role.EMAIL, addresses), ("names", Role.NAME, names)):
        if found and 2 * found >= len(sample):
            remarks.warnings.append(
                f"Column {sheet.label(column)} is not read, but seems to hold {what}."
                f" Say what it is with --column HEADING={role}, or HEADING=ignore."
            )
            return
