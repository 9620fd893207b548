"""Credentials that their position identifies: in a URL, a header, a command or a known file."""

import re
from collections.abc import Iterator

from skillcull.core.redaction.format_rules import PUBLIC_ID_PREFIX
from skillcull.core.redaction.rule import (
    QUOTED_VALUE,
    SecretRule,
    Span,
    compile_pattern,
    is_literal,
    is_random,
)

_WORD = r"""(?P<secret>(?:[^\s"'`\\]|\\(?![nr"'])|["'](?=\w))++)"""
_ARGUMENT = rf"(?:{QUOTED_VALUE}|(?!-){_WORD})"
_USER_AND_PASSWORD = rf"""(?:
    (?P<outer>["'])(?!\+)[^\s:%"']{{0,100}}[:%](?P<secret_inner>(?:(?!(?P=outer)).)*+)
    | (?:\\["'])?(?!\+)[^\s:%"']{{0,100}}[:%](?!//){_ARGUMENT}
)"""
# Between arguments, in a shell or in a JSON array.
_GAP = r"""(?:[ \t]{1,8}|=|["'],\s{0,20})"""
_REST_OF_COMMAND = r"(?:\\\r?\n|(?!\ [|&;]|;\ ).)*+"

_NEARBY_LABELS = (
    *("passw", "secret", "token", "credential", "authorization", "cookie", "login", "jwt.sign"),
    *("api key", "api_key", "apikey", "api-key", "mot de passe"),
)
# A lookahead on these rejects most offsets faster than the case-insensitive alternation does.
_NEARBY_INITIALS = "".join(sorted({label[0] for label in _NEARBY_LABELS}))

# Programs, and the short options that take their password. Long options are labels.
_PASSWORD_OPTIONS = {
    ("mysql", "mariadb"): "-p",
    ("mongo", "login", "cypher-shell", "twine"): rf"-p{_GAP}",
    ("redis-cli", "valkey-cli"): rf"-a{_GAP}",
    ("sqlcmd", "bcp", "isql", "mosquitto_", "ipmitool", "zip"): rf"-P{_GAP}?",
    ("ldapsearch", "ldapadd", "ldapmodify", "ldapwhoami", "-generic-password"): rf"-w{_GAP}",
    ("7z", "unrar"): "-p",
    ("ssh-keygen",): rf"-[NP]{_GAP}",
    ("openssl",): rf"-(?:k{_GAP}|pass\w{{0,4}}{_GAP}pass:)",
    ("gh secret set",): rf"(?:-b|--body){_GAP}",
    ("secret set", "put-parameter"): rf"--value{_GAP}",
}


def _create_command_rule(programs: tuple[str, ...], option: str) -> SecretRule:
    names = "|".join(programs).replace(" ", r"\ ")
    # The suffix admits mysqldump, and rejects an image name such as mysql:8.
    scope = rf"""(?:{names})(?<!--name\ mysql)[\w.]{{0,10}}+(?=[ \t"']){_REST_OF_COMMAND}"""
    return SecretRule(
        programs, rf"""(?<=[\s"']){option}{_ARGUMENT}""", scope, _is_password_argument
    )


def _is_password_argument(value: str) -> bool:
    return is_literal(value) and not compile_pattern(r"\d+:\d+").fullmatch(value)  # ports, UID:GID


def _has_digit_or_is_random(value: str) -> bool:
    return is_random(value) or (is_literal(value) and any(map(str.isdigit, value[:100])))


def _is_url_password(value: str) -> bool:
    is_port_and_path = compile_pattern(r"\d{1,5}[/?#]").match(value) and not is_random(value)
    return is_literal(value) and not is_port_and_path


def _is_generated_key(value: str) -> bool:
    """Random and in mixed case, unlike a commit hash, a UUID or a camel-case identifier."""
    if value.islower() or value.isupper() or compile_pattern(PUBLIC_ID_PREFIX).match(value):
        return False
    word_length = sum(map(len, compile_pattern("[A-Z]?[a-z]{3,}").findall(value)))
    return is_random(value) and word_length < 0.6 * len(value)


_RULES = (
    SecretRule(  # a URL's password may contain / and @, but a port and a path are not a password
        ("@",),
        r"""://[^\s:/\[]{0,200}+:
            (?P<secret>(?:(?!://)[^\s@"])*+(?:@[^\s/@"',]*+(?=@))*+)@""",
        accept=_is_url_password,
    ),
    SecretRule(("@",), r"://(?P<secret>[\w.~%-]{16,200}+)(?::[\w-]{0,20})?@", accept=is_random),
    SecretRule(("@tcp(", "@unix("), r"\w:(?P<secret>[^\s:]{1,200})@(?:tcp|unix)\("),
    SecretRule(
        ("jdbc:oracle", "sqlplus", "expdp", "impdp"),
        r"(?:jdbc:oracle:\w{3,4}:|(?:sqlplus|expdp|impdp)\ (?:-\w\ )?)\w{1,60}/(?P<secret>[^\s@]+)",
    ),
    SecretRule(
        ("sig=", "signature=", "code=", "hmac=", "session=", "sid=", "appid="),
        r"""=(?i:(?<=signature=)|(?<=\bsig=)|(?<=[?&]code=)|(?<=hmac=)|(?<=session=)|(?<=\bsid=)
            |(?<=[?&]appid=))(?P<secret>[\w%+/=.~-]{12,})""",
        accept=is_random,
    ),
    SecretRule(
        ("authorization",),
        r"""(?i:authorization)(?:\\*+["'])?\]?[ ]?(?:=>|[:=,])[ ]{0,8}f?(?:\\*+["'`])?
            (?i:basic|bearer|token|bot|api-?key|key|negotiate|ntlm|ssws|splunk|oauth)[ ]{1,8}
            (?!(?i:token|header|auth\w*|scheme)\b)(?P<secret>[\w.~+/=:|%-]{6,}+)""",
    ),
    SecretRule(
        ("bearer ",),
        r"(?i:bearer)\ (?P<secret>[\w~+/=|%-][\w.~+/=|%-]{11,}+)",
        accept=_has_digit_or_is_random,
    ),
    SecretRule(("basic ",), r"Basic\ (?P<secret>[A-Za-z0-9+/]{12,}+=*)", accept=is_random),
    SecretRule(
        ("cookie",),
        r"""(?:^|(?<=[\s;"':]))(?!(?i:path|domain|expires|max-age|samesite)=)
            [\w.%$-]{1,100}+=\\?"?(?P<secret>[^\s;"'\\]++)""",
        scope=r"""(?i:cookies?)(?:\\*+["'])?\]?\ ?(?::|=\ ?(?=["'])|\ (?=\\?["'])).*+""",
    ),
    SecretRule(
        ("identified ",),
        rf"""(?i:identified\ (?:with\ \w{{1,40}}\ )?by\ )
            (?:{QUOTED_VALUE}|(?=\w{{0,60}}\d)(?P<secret>\w++);)""",
    ),
    SecretRule(  # a user name and a password as the last two arguments of a call
        (
            "auth(",
            "auth=",
            "auth = ",
            "auth: [",
            "login(",
            "credential(",
            "credentials(",
            "getconnection(",
            "_connect(",
            "passwordtoken(",
        ),
        rf"""(?i:auth|login|credentials?|getconnection|mysqli?_connect|passwordtoken)
            (?:\ ?[=:]\ ?)?[(\[](?:[^\s,()]{{1,200}}+,\ ?(?=[^\s,()]{{1,200}}+,))?
            ["'][^\n"']{{1,100}}+["'],\ ?{QUOTED_VALUE}""",
    ),
    SecretRule(  # .netrc
        ("machine ", "default login"),
        rf"\s(?:password|account)[ \t]+{_ARGUMENT}",
        scope=r"(?:machine\ +\S{1,200}+|default)(?:\s++(?:login|password|account)[ \t]++\S++){2,3}",
    ),
    SecretRule(  # .pgpass
        (":",),
        rf":(?:\d{{4,5}}|\*):(?:[A-Za-z_][\w-]{{0,62}}|\*):(?:[A-Za-z_][\w@.-]{{0,62}}|\*):{_WORD}",
        accept=lambda value: not compile_pattern(r"[0-9a-f]{0,4}(?:[:/].*)?").fullmatch(value),
    ),
    SecretRule(  # every value of a Kubernetes Secret
        ("kind: secret",),
        rf"\n[ ]++[\w.-]++:[ ]++(?![|>]){_ARGUMENT}",
        scope=r"(?m:^)(?P<indent>[ ]*+)(?:data|stringData):\r?(?:\n(?P=indent)[ ].*+)++",
    ),
    SecretRule(  # a value that precedes its name
        ("value",),
        rf"""value["']?[:=]\ ?(?=[^\n]{{1,200}}?[,\s]{{1,40}}+["']?(?:name|key)["']?[:=]\ ?["']?
            [\w.-]{{0,40}}?(?i:password|secret|token|api_?key)\b)
            (?![^\n]{{0,200}}[{{<]){_ARGUMENT}""",
        accept=_has_digit_or_is_random,
    ),
    SecretRule(  # in any other syntax, a generated key shortly after a label
        _NEARBY_LABELS,
        r"(?:(?<![\w/.+%\\-])|(?<=%22)|(?<=\\n))[A-Za-z0-9][A-Za-z0-9+/_-]{19,}+=*+",
        scope=rf"""(?i:(?=[{_NEARBY_INITIALS}])(?:{"|".join(map(re.escape, _NEARBY_LABELS))}))
            (?:\S{{0,12}}+\s{{1,20}}+)?.{{0,80}}+\S*+""",
        accept=_is_generated_key,
    ),
    SecretRule((" -p",), r"\ -p\ ?(?P<secret>[A-Za-z0-9_-]{16,}+)(?!\S)", accept=_is_generated_key),
    SecretRule((" -u ",), r"""\ -u\ ["']?(?P<secret>[\w-]{16,}+):""", accept=is_random),
    *(_create_command_rule(programs, option) for programs, option in _PASSWORD_OPTIONS.items()),
    SecretRule(("sshpass",), rf"sshpass[ ]+(?:-[ev][ ])?-p{_GAP}?{_ARGUMENT}"),
    SecretRule(
        ("lftp ",), rf"""\ -u\ ?["']?[^\s,]{{1,100}}+,{_ARGUMENT}""", f"lftp{_REST_OF_COMMAND}"
    ),
    SecretRule(  # the password follows the share, with or without /user: between them
        ("net use ",),
        rf"(?i:net\ use(?:\ \S{{1,2}})?\ \\\S{{1,300}}+(?:\ /\S{{1,200}}+){{0,3}}+)\ {_ARGUMENT}",
    ),
    SecretRule(
        ("htpasswd",), rf"htpasswd\ -\w{{0,4}}b\w{{0,4}}(?:\ \S{{1,200}}+){{1,2}}\ {_ARGUMENT}"
    ),
    SecretRule(
        (" -u", "-user", '"-u"'),
        rf"""(?<=[\s"'])(?:-[uU]|--(?:proxy-)?user){_GAP}{_USER_AND_PASSWORD}""",
        accept=lambda value: is_literal(value) and not (value.isdecimal() and len(value) < 6),
    ),
    SecretRule(
        (" -u", *(f"{option}u " for option in "fiklsv")),
        rf"\ -[a-zA-Z]{{0,4}}u\ ?{_USER_AND_PASSWORD}",
        scope=f"curl{_REST_OF_COMMAND}",
    ),
    SecretRule(("http -a", "https -a", "--auth "), rf"(?:https?\ -a|--auth)\ {_USER_AND_PASSWORD}"),
    SecretRule((" -b ",), rf"\ -b\ (?=\S{{1,100}}=){_ARGUMENT}", scope=f"curl{_REST_OF_COMMAND}"),
    SecretRule(
        ("-stdin", "sudo -s", "chpasswd", "--with-token"),
        rf"""(?:echo|printf)\ (?:-n\ )?(?:{QUOTED_VALUE}\\*["']|(?P<secret>[^\s|]++))""",
        scope=r"""(?:echo|printf)\ [^\n|]{1,300}+\|[^\n|]{0,200}?
            (?:-stdin|sudo\ -S|chpasswd|--with-token)""",
    ),
    SecretRule(
        ("convertto-securestring",), rf"(?i:ConvertTo-SecureString(?:\ -String)?)\ {_ARGUMENT}"
    ),
    SecretRule(
        ("rabbitmqctl",),
        rf"rabbitmqctl\ (?:add_user|change_password)\ \S{{1,100}}+\ {_ARGUMENT}",
    ),
)


def find_positional_secrets(text: str, lowered: str) -> Iterator[Span]:
    for rule in _RULES:
        yield from rule.find_spans(text, lowered)
