"""Texts that contain a credential. Every value is generated from a seeded random source."""

import string

BASE62 = string.ascii_letters + string.digits
HEX = "0123456789abcdef"

# § stands for the value.
CONTEXT_TEMPLATES = [
    # JSON
    '{"password": "§"}',
    '{"db":{"user":"app","passwd":"§"}}',
    '{"AccessKeyId": "id", "SecretAccessKey": "§"}',
    '{"client_secret": "two words §"}',
    '{"password": "a\\"§"}',
    '{\n  "refreshToken":\n    "§"\n}',
    '"{\\"apiKey\\": \\"§\\", \\"region\\": \\"eu\\"}"',
    '{\\\\\\"password\\\\\\":\\\\\\"§\\\\\\"}',
    '{"env": "USER=app\\nDB_PASSWORD=§\\nPORT=1"}',
    '[{"name": "API_TOKEN", "value": "§"}]',
    '{"ParameterKey":"DBPassword","ParameterValue":"§"}',
    '{"auths": {"registry.example": {"auth": "§"}}}',
    '{"args": ["--api-key", "§"]}',
    '{"Authorization": "Bearer §"}',
    # YAML, TOML, INI, HCL
    "db:\n  password: §\n  port: 5432",
    "password: correct horse §",
    "secret_key_base: '§'",
    "password: 'it''s §'",
    "private_key: |\n  first\n  §\nnext: 1",
    "token: >-\n    §\n",
    "env:\n  - name: REDIS_PASSWORD\n    value: §",
    "environment:\n  - POSTGRES_PASSWORD=§",
    "kind: Secret\ndata:\n  username: YWRtaW4=\n  dsn: §\n",
    "client-key-data: §",
    '[auth]\napi_key = "§"',
    'password = """\n§\n"""',
    "[default]\naws_secret_access_key = §",
    "spring.datasource.password=§",
    'variable "db_password" {\n  type = string\n  default = "§"\n}',
    "PresharedKey = §",
    "requirepass §",
    # XML
    "<db:Password>§</db:Password>",
    '<wsse:Password Type="text">§</wsse:Password>',
    "<apiKey><![CDATA[§]]></apiKey>",
    '<add key="ClientSecret" value="§" />',
    '<property name="connection.password">§</property>',
    '<user username="tomcat" password="§"/>',
    "<key>APIToken</key>\n<string>§</string>",
    # Environment files and shells
    "export GITHUB_TOKEN=§",
    "JWT_SECRET_2=§",
    "SMTP_PASS=x;y=§",
    "DB_PASSWORD_REPLICA=#,&§",
    "STRIPE_KEY=§",
    "MYSQL_PWD=§ mysql",
    "PGPASSWORD='§' psql",
    "REDIS_AUTH=§",
    "AZURE_DEVOPS_PAT=§",
    "ENV NPM_TOKEN §",
    '$env:API_KEY = "§"',
    "password: ${DB_PASSWORD:-§}",
    # Source code
    "const apiKey: string = `§`;",
    'password: Optional[str] = "§"',
    'SECRET_KEY = b"§"',
    'settings["API_TOKEN"] = "§"',
    'connect(host="db", password="§")',
    'os.getenv("API_KEY", "§")',
    'process.env.JWT_SECRET || "§"',
    'requests.get(url, auth=("me", "§"))',
    'smtp.login("me@example.org", "§")',
    'DriverManager.getConnection(url, "root", "§")',
    'source.setPassword("§");',
    'properties.put("password", "§");',
    'token := "§"',
    'var jwtSecret = []byte("§")',
    'const apiKey string = "§"',
    'const API_KEY: &\'static str = "§";',
    'let password = String::from("§");',
    '#define WIFI_PASSWORD "§"',
    'char password[] = "§";',
    "define('DB_PASSWORD', '§');",
    ":secret => '§'",
    "CREATE USER app IDENTIFIED BY '§';",
    "ALTER ROLE app WITH PASSWORD '§';",
    # Commands
    "mysqldump -h db -u root \\\n  -p'§' app",
    "sshpass -p § ssh host",
    "docker login -u me -p § registry.example",
    "echo § | docker login --password-stdin",
    "az login --service-principal -u app -p §",
    "curl -u me:§ https://example.org",
    "curl -su 'me:a §' https://example.org",
    "curl --user=me:§ https://example.org",
    "curl -b 'sid=§' https://example.org",
    "redis-cli -h cache -a §",
    "mongosh -u app -p §",
    "sqlcmd -S db -U sa -P §",
    "ldapsearch -D cn=admin -w §",
    "openssl pkcs12 -passin pass:§",
    "keytool -list -storepass §",
    "htpasswd -bc users me §",
    "deploy --token §",
    "deploy --client-secret=§",
    "java -Ddb.password=§ -jar app.jar",
    "kubectl create secret generic db --from-literal=password=§",
    "aws configure set aws_secret_access_key §",
    "gh secret set DEPLOY --body §",
    'ConvertTo-SecureString "§" -AsPlainText',
    # Connection strings and URLs
    "mongodb+srv://app:§@cluster.example/db",
    "redis://:§@cache:6379",
    "amqp://app:p@§@broker/vhost",
    "mysql://app:a/b#§@db/app",
    "smtp://me@example.org:§@mail.example",
    "https://§@git.example/repo.git",
    "app:§@tcp(db:3306)/app",
    "jdbc:postgresql://db/app?user=app&password=§&ssl=true",
    "jdbc:oracle:thin:app/§@db:1521:orcl",
    "Server=db;User Id=sa;Password=a §;Encrypt=true",
    "Driver={SQL};Uid=sa;Pwd={a;§};",
    "AccountName=files;AccountKey=§==;EndpointSuffix=example",
    "Endpoint=sb://bus/;SharedAccessKeyName=root;SharedAccessKey=§",
    "host=db user=app password=§ dbname=app",
    "https://files.example/a?X-Amz-Expires=60&X-Amz-Signature=§",
    "https://files.example/a?sv=2024&sig=§%3D",
    "https://api.example/v1?key=§&q=1",
    "https://app.example/#access_token=§",
    # Headers
    "Authorization: Basic §",
    "Proxy-Authorization: Token §",
    "Authorization: §",
    "-H 'X-Api-Key: §'",
    "PRIVATE-TOKEN: §",
    "Ocp-Apim-Subscription-Key: §",
    "Cookie: theme=dark; sid=§",
    "Set-Cookie: session=§; Path=/; HttpOnly",
    # Credential files
    "machine example.org login me password §",
    "machine example.org\n  login me\n  password §",
    "db.example:5432:*:app:§",
    "//registry.example/:_authToken=§",
    "_auth=§",
    # Syntax that needs a random value
    "| password | § |",
    "AWS Secret Access Key [None]: §",
    "%22password%22%3A%22§%22",
    'api_key: str = Field(default="§")',
    '<property value="§" name="password"/>',
    "password: !!str §",
    "password:\n  §",
    "DB_PASSWORD=!§",
    "DB_PASSWORD=<§",
    "postgres://app:12/§@db",
    "curl -u §: https://example.org",
    "connect.sid=§",
    # Prose
    "the password is §",
    "the password for the admin user is §.",
    "my API key: §",
    "**Password:** §",
    "数据库密码：§",
]


def generate_value(random, length=24, alphabet=BASE62):
    return "".join(random.choices(alphabet, k=length))


def generate_tokens(random):
    """Credentials that need no context, by vendor."""

    def generate(length, alphabet=BASE62):
        return generate_value(random, length, alphabet)

    digits, base32 = string.digits, string.ascii_uppercase + "234567"
    key_lines = "\n".join(generate(64) for _ in range(3))
    return {
        "age": "AGE-SECRET-KEY-1" + generate(58, base32),
        "airtable": f"pat{generate(14)}.{generate(64, HEX)}",
        "anthropic": f"sk-ant-api03-{generate(93)}AA",
        "atlassian": "ATATT3" + generate(180),
        "aws": "AKIA" + generate(16, base32),
        "azure-entra": f"{generate(3)}8Q~{generate(34)}",
        "azure-storage": f"{generate(76)}+ASt{generate(5)}A==",
        "bcrypt": "$2b$12$" + generate(53),
        "databricks": "dapi" + generate(32, HEX),
        "digitalocean": "dop_v1_" + generate(64, HEX),
        "discord": f"M{generate(25)}.{generate(6)}.{generate(38)}",
        "docker": "dckr_pat_" + generate(27),
        "doppler": "dp.pt." + generate(43),
        "github": "ghp_" + generate(36),
        "github-fine-grained": f"github_pat_{generate(22)}_{generate(59)}",
        "gitlab": "glpat-" + generate(20),
        "google": "AIza" + generate(35),
        "google-oauth": "GOCSPX-" + generate(28),
        "grafana": f"glsa_{generate(32)}_{generate(8, HEX)}",
        "huggingface": "hf_" + generate(34, string.ascii_letters),
        "jwt": f"eyJ{generate(30)}.eyJ{generate(60)}.{generate(43)}",
        "linear": "lin_api_" + generate(40),
        "mailchimp": generate(32, HEX) + "-us14",
        "notion": "secret_" + generate(43),
        "npm": "npm_" + generate(36),
        "nuget": "oy2" + generate(43, base32.lower()),
        "openai": "sk-proj-" + generate(100),
        "pem": f"-----BEGIN EC PRIVATE KEY-----\n{key_lines}\n-----END EC PRIVATE KEY-----",
        "pem-without-end": f"-----BEGIN OPENSSH PRIVATE KEY-----\n{key_lines}",
        "pem-without-start": f"\n{key_lines}\n-----END PRIVATE KEY-----",
        "postman": f"PMAK-{generate(24, HEX)}-{generate(34, HEX)}",
        "pypi": "pypi-AgEI" + generate(80),
        "sendgrid": f"SG.{generate(22)}.{generate(43)}",
        "shopify": "shpat_" + generate(32, HEX),
        "slack": f"xoxb-{generate(12, digits)}-{generate(13, digits)}-{generate(24)}",
        "slack-webhook": f"https://hooks.slack.com/services/T01/B01/{generate(24)}",
        "stripe": "sk_live_" + generate(24),
        "supabase": "sbp_" + generate(40, HEX),
        "telegram": f"{generate(10, digits)}:AA{generate(33)}",
        "terraform": f"{generate(14)}.atlasv1.{generate(67)}",
        "twilio": "SK" + generate(32, HEX),
        "unlisted-vendor": "acme_live_" + generate(40),
        "vault": "hvs." + generate(90),
    }


def generate_samples(random):
    """Pairs of a text and the part of it that must not be stored."""
    for template in CONTEXT_TEMPLATES:
        value = generate_value(random, 10, HEX) + "Zx4" + generate_value(random, 10)
        yield template.replace("§", value), value
    for token in generate_tokens(random).values():
        yield f"use {token} here", max(token.split("\n"), key=len)[-20:]
