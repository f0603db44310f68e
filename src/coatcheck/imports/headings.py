"""What directories call their columns."""

import re
from collections.abc import Iterable
from enum import StrEnum

from coatcheck.imports.reading import Unreadable, key_of


class Role(StrEnum):
    ID = "id"
    USER_ID = "user-id"
    """An id that in some systems is the login."""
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


# Of two columns with one role, the one listed first holds the current value.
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
_KNOWN = {
    key_of(heading): (role, rank) for role, listed in _HEADINGS.items() for rank, heading in enumerate(listed.split())
}
_REMARK = re.compile(r"\[[^\[\]]*\].*|\([^()]*\)")
_WRAPPING = re.compile(r"^(?:(?:profile|user|sys_user|name|attributes|properties)\.)+|\.(?:value|address)$", re.I)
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
    plain = _WRAPPING.sub("", _REMARK.sub("", heading[:200]))
    key = key_of(plain)
    # "Name (Manager)" is not the person's name.
    if is_another_persons(heading) or holds_secrets(heading) or (names_a_place(heading) and "name" in key):
        return None
    # "Employee #" is not "Employee".
    return (
        _KNOWN.get(key_of(_NUMBER_SIGN.sub("number", plain))) or _KNOWN.get(key) or _KNOWN.get(_NUMBERED.sub("", key))
    )


def chosen_roles(choices: Iterable[str]) -> dict[str, Role]:
    """From the operator's `HEADING=ROLE`."""
    try:
        return {heading: Role(role.strip().lower()) for heading, role in (it.rsplit("=", 1) for it in choices)}
    except ValueError:
        raise Unreadable(f"--column takes HEADING=ROLE; the roles are {', '.join(Role)}") from None


def holds_secrets(heading: str) -> bool:
    return bool(_SECRET.search(key_of(heading)))


def is_another_persons(heading: str) -> bool:
    return bool(_ANOTHER_PERSON.search(key_of(heading)))


def names_a_place(heading: str) -> bool:
    """Towns and firms are often named like people."""
    return bool(_PLACE.search(key_of(heading)))
