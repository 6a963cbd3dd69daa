use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

/// The secrets of a Secret with this one value.
fn held(value: &str) -> Secrets {
    Secrets::new([STANDARD.encode(value).as_str()], [])
}

fn percent_encoded(text: &str) -> String {
    let spelt = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("%{byte:02X}") };
    text.bytes().map(spelt).collect()
}

#[test]
fn a_secret_is_removed_in_each_spelling() {
    let mut secret = Marked::from(json!({"data": {"a": STANDARD.encode("hunter\"2")}, "plain": "visible"}));
    secret.mark("/data", Marks::SECRET);
    let secrets = Secrets::new(["swordfish"], [&secret]);
    let log = format!(r#"hunter"2 "hunter\"2" {} visible"#, STANDARD.encode("swordfish"));
    assert_eq!(secrets.scrub(&log), r#"[secret] "[secret]" [secret] visible"#);
}

#[test]
fn a_password_that_is_a_word_is_found_by_its_place() {
    for value in [
        "postgres://app:swordfish@db:5432/shop",
        "redis://:swordfish@cache",
        "app:swordfish@tcp(db:3306)/shop",
        "app/swordfish@db",
        "jdbc:postgresql://db/shop?user=app&password=swordfish&ssl=true",
        "Server=db;User Id=app;Password=swordfish;",
        "host=db password=swordfish dbname=shop",
        "app:swordfish",
        "db:5432:shop:app:swordfish",
        "machine db login app password swordfish",
        "port 6379\nrequirepass swordfish\n",
        "--user app --password swordfish",
        "Bearer swordfish",
        "db:\n  password: swordfish # old\n",
        "db:\n  password: |\n    swordfish\n",
        "db: {user: app, password: swordfish}",
        "tokens:\n  - swordfish\n",
        "[db]\npassword = 'swordfish'\n",
        "export DB_PASS=\"swordfish\"\n",
        "<db><password>swordfish</password></db>",
        "$db = ['password' => 'swordfish'];",
        "first\nswordfish\n",
        "MODE=fast\nOTHER=swordfish\n",
        r#"{"db": {"apiKey": "swordfish"}}"#,
        r#"{"auths": {"registry.example.com": {"auth": "YXBwOnN3b3JkZmlzaA=="}}}"#,
    ] {
        assert_eq!(held(value).scrub("app tried swordfish."), "app tried [secret].", "{value}");
    }
}

#[test]
fn the_settings_around_a_password_stay_readable() {
    let log = "postgres error: user admin cannot reach shop-db.prod.svc:5432, database orders, in 30s \
               (sslmode require, level info, /etc/ssl/ca.pem); password authentication failed";
    for value in [
        "postgres://admin:Xq7w-planted@shop-db.prod.svc:5432/orders?sslmode=require",
        "host=shop-db.prod.svc port=5432 user=admin password=Xq7w-planted dbname=orders",
        "# Use password authentication here\nhost: shop-db.prod.svc\nlevel: info\nwait: 30s\npassword: Xq7w-planted",
        "[postgres]\nuser = admin\nkey_file = /etc/ssl/ca.pem\nserver = shop-db\nother = Xq7w-planted",
        r#"{"host": "shop-db.prod.svc", "port": 5432, "level": "error", "other": "Xq7w-planted"}"#,
    ] {
        assert_eq!(held(value).scrub(&format!("{log} Xq7w-planted")), format!("{log} [secret]"), "{value}");
    }
}

#[test]
fn matches_are_whole_and_leave_their_neighbours() {
    for (secrets, log, expected) in [
        (&["admin"][..], "admin, administrator, mysql -padmin", "[secret], administrator, mysql -p[secret]"),
        (&["5432"], "db:5432 at 1754321", "db:[secret] at 1754321"),
        (&["secret"], "[secret] secret", "[secret] [secret]"),
        (&["one-two", "two-three"], "(one-two-three)", "([secret])"),
        (&["true", "abc", ""], "true abc", "true abc"),
        (&["pä🔑wort"], r"p\u00e4\ud83d\udd11wort p%c3%a4%f0%9f%94%91wort", "[secret] [secret]"),
        (&["a<b&c'd"], r"a&lt;b&amp;c&#39;d a\u003cb\u0026c'd 'a<b&c'\''d'", "[secret] [secret] '[secret]'"),
        (&["https://hooks.example.com/T0/9fK2mQ8zLw4R"], "POST /T0/9fK2mQ8zLw4R", "POST /T0/[secret]"),
        (&["9fK2mQ8zLw4Rt7Yb1Nc6Vd3H"], "9fK2mQ8zLw4Rt7... ...4Rt7Yb1Nc6Vd3H", "[secret]... ...[secret]"),
        (&["-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nA7b=\n-----END KEY-----"], "A7b=", "[secret]"),
        (&["//79/Pv6+fg="], "key fffefdfcfbfaf9f8", "key [secret]"),
    ] {
        assert_eq!(Secrets::new(secrets.iter().copied(), []).scrub(log), expected);
    }
}

#[test]
fn one_set_does_not_break_up_the_secret_of_another() {
    assert_eq!(Secrets::scrub_all([&held("shop"), &held("my-shop-phrase")], "is my-shop-phrase"), "is [secret]");
}

type Rewrite = fn(&str) -> String;

/// The values of Secrets that hold a password.
const SHAPES: &[Rewrite] = &[
    |it| it.into(),
    |it| format!("{it}\n"),
    |it| format!("app:{it}"),
    |it| format!("postgres://app:{}@db:5432/shop", percent_encoded(it)),
    |it| format!("https://db/shop?user=app&token={}&x=1", percent_encoded(it)),
    |it| format!("Server=db;Password=\"{}\";Pooling=true", it.replace('"', "\"\"").replace('\\', r"\\")),
    |it| format!("MODE=fast\r\nDB_PASSWORD={it}\r\n"),
    |it| format!("[db]\nuser = app\npassword = {it}\n"),
    |it| format!("db:\n  password: '{}'\n", it.replace('\'', "''")),
    |it| format!("db:\n  other: {}\n", json!(it)),
    |it| format!("password: |\n  {it}\nmode: fast\n"),
    |it| json!({"db": [{"other": it}]}).to_string(),
    |it| json!({"file": format!("password={it}")}).to_string(),
    |it| json!({"auths": {"r.example.com": {"auth": STANDARD.encode(format!("app:{it}"))}}}).to_string(),
];

/// The ways in which a program prints a password.
const PRINTS: &[Rewrite] = &[
    |it| it.into(),
    |it| json!(it).to_string(),
    |it| json!(json!(it).to_string()).to_string(),
    |it| format!("{it:?}"),
    |it| it.as_bytes().escape_ascii().to_string(),
    |it| it.replace('\'', r"'\''"),
    |it| it.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&#34;"),
    percent_encoded,
    |it| percent_encoded(it).replace("%20", "+").replace("%2F", "/"),
    |it| STANDARD.encode(it),
    |it| STANDARD.encode(format!("{it}\n")),
    |it| STANDARD.encode(format!("user:{it}")),
    |it| URL_SAFE_NO_PAD.encode(format!("app:{it}")),
    |it| spellings::hex(it.as_bytes()),
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn a_password_in_any_shape_is_hidden_however_it_is_printed(
        password in "[a-z][A-Z][0-9]([a-zA-Z0-9]{6,40}|[ -~äß]{6,24})[a-z]",
        shape in select(SHAPES),
    ) {
        let value = shape(&password);
        let secrets = held(&value);
        for printed in PRINTS.iter().map(|print| print(&password)).chain([value.trim().into()]) {
            let scrubbed = secrets.scrub(&format!("cannot sign in with {printed} today"));
            let rest = scrubbed.strip_prefix("cannot sign in with ").and_then(|it| it.strip_suffix(" today"));
            // What may stay is quotes, and the base64 of what was printed along with the password.
            let shown = rest.and_then(|rest| rest.split_once(PLACEHOLDER));
            let is_hidden = shown.is_some_and(|(before, after)| before.len() <= 7 && after.len() <= 5);
            prop_assert!(is_hidden, "{value:?} printed as {printed:?} leaves {scrubbed:?}");
        }
    }

    #[test]
    fn no_text_makes_it_panic(value in r#"[a-c0-9é🔑 \n:=@/%\\"'&#;<>ux-]{0,40}"#, log in r"[a-c0-9é🔑%\\&#;ux]{0,20}") {
        Secrets::new([value.as_str()], []).scrub(&format!("{log}{value}{}{log}", percent_encoded(&value)));
    }
}

#[test]
fn a_large_file_in_base64_is_hidden_without_being_taken_apart() {
    let noise = std::iter::successors(Some(1u32), |it| Some(it.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)));
    let blob = STANDARD.encode(noise.map(|it| (it >> 24) as u8).take(60_000).collect::<Vec<_>>());
    assert!(parts::of(&blob).len() < 500);
    let secrets = Secrets::new([blob.as_str()], []);
    assert_eq!(secrets.scrub(&blob), "[secret]");
    let shown = secrets.scrub(&blob[70_000..71_000]);
    assert!(shown.replace("[secret]", "").len() < 100, "{shown}");
}
