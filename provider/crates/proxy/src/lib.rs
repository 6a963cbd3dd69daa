//! Chooses the proxy for a URL by the rules of Go's `httpproxy` package, which kubectl and Helm follow.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

const SOCKS_PORT: u16 = 1080;

/// An HTTP, HTTPS or SOCKS5 proxy. It prints without its login.
#[derive(Clone)]
pub struct Proxy(Url);

impl Proxy {
    /// Reads a proxy's URL, in which `http://` may be left out.
    pub fn parse(text: &str) -> Option<Proxy> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let scheme = match scheme.to_ascii_lowercase().as_str() {
            "http" => "http",
            "https" => "https",
            // Go leaves it to the proxy to resolve names under either spelling.
            "socks5" | "socks5h" => "socks5h",
            _ => return None,
        };
        Url::parse(&format!("{scheme}://{rest}")).ok().filter(Url::has_host).map(Proxy)
    }

    /// The proxy that the environment names for `target`.
    pub fn for_url(target: &Url) -> Option<Proxy> {
        choose(target, |name| std::env::var(name).ok())
    }

    /// `http`, `https` or `socks5`.
    pub fn scheme(&self) -> &str {
        self.0.scheme().trim_end_matches('h')
    }

    /// The host and the port.
    pub fn address(&self) -> String {
        format!("{}:{}", self.0.host_str().unwrap_or_default(), self.0.port_or_known_default().unwrap_or(SOCKS_PORT))
    }

    /// The user name and the password.
    pub fn login(&self) -> Option<(String, String)> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (self.0.username(), self.0.password().unwrap_or_default());
        (!user.is_empty() || !password.is_empty()).then(|| (decode(user), decode(password)))
    }

    /// Adds the proxy's name to what went wrong on the way through it.
    pub fn blame(proxy: Option<&Proxy>, problem: &str) -> String {
        proxy.map_or_else(|| problem.into(), |proxy| format!("{problem} (through the proxy {proxy})"))
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.scheme(), self.address())
    }
}

/// A client that goes by [`Proxy::for_url`] in place of reqwest's own reading of the environment.
pub fn client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().proxy(reqwest::Proxy::custom(|target| Proxy::for_url(target).map(|proxy| proxy.0)))
}

fn choose(target: &Url, lookup: impl Fn(&str) -> Option<String>) -> Option<Proxy> {
    let read = |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&lookup).find(|it| !it.is_empty());
    let proxy = Proxy::parse(&read(if target.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" })?)?;
    let (host, port) = (target.host()?.to_owned(), target.port_or_known_default()?);
    let is_local = host == Host::Domain("localhost") || address_of(&host).is_some_and(|address| address.is_loopback());
    let exemptions = read("NO_PROXY").unwrap_or_default();
    (!is_local && !exemptions.split(',').any(|entry| exempts(entry.trim(), &host, port))).then_some(proxy)
}

fn address_of(host: &Host) -> Option<IpAddr> {
    match host {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some((*address).into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
    }
}

/// Whether one entry of `NO_PROXY` covers the host. An entry that makes no sense covers nothing.
fn exempts(entry: &str, host: &Host, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return address_of(host).is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':') {
        Some((name, only)) if only.is_empty() || only.parse() == Ok(port) => name,
        Some(_) => return false,
        None => entry,
    };
    let parent = name.strip_prefix("*.").or_else(|| name.strip_prefix('.'));
    match (Host::parse(parent.unwrap_or(name)), host) {
        (Ok(Host::Domain(listed)), Host::Domain(asked)) => {
            asked.strip_suffix(&listed).is_some_and(|rest| rest.ends_with('.') || (rest.is_empty() && parent.is_none()))
        }
        (Ok(listed), _) => parent.is_none() && listed == *host,
        (Err(_), _) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(target: &str, variables: &[(&str, &str)]) -> Option<String> {
        let lookup = |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into());
        choose(&target.parse().unwrap(), lookup).map(|proxy| proxy.to_string())
    }

    #[test]
    fn the_scheme_picks_the_proxy_variable() {
        let table: [(_, &[_], _); 9] = [
            ("https://a.test", &[("HTTPS_PROXY", "p:3128")], Some("http://p:3128")),
            ("https://a.test", &[("HTTPS_PROXY", "http://me:hunter2@p"), ("https_proxy", "q")], Some("http://p:80")),
            ("https://a.test", &[("HTTPS_PROXY", ""), ("https_proxy", "https://q")], Some("https://q:443")),
            ("https://a.test", &[("HTTPS_PROXY", "socks5://p")], Some("socks5://p:1080")),
            ("https://a.test", &[("HTTP_PROXY", "p"), ("ALL_PROXY", "p")], None),
            ("https://a.test", &[("HTTPS_PROXY", "p"), ("no_proxy", "a.test")], None),
            ("https://a.test", &[("HTTPS_PROXY", "not a URL")], None),
            ("http://a.test", &[("HTTPS_PROXY", "p")], None),
            ("http://a.test", &[("http_proxy", "p")], Some("http://p:80")),
        ];
        for (target, variables, expected) in table {
            assert_eq!(chosen(target, variables).as_deref(), expected, "{variables:?}");
        }
    }

    #[test]
    fn no_proxy_exempts_what_it_does_in_go() {
        for (host, list, is_exempt) in [
            ("localhost", "", true),
            ("127.8.0.1", "", true),
            ("[::1]", "", true),
            ("a.localhost", "", false),
            ("corp.test", "corp.test", true),
            ("api.corp.test", "x, CORP.test ,", true),
            ("notcorp.test", "corp.test", false),
            ("corp.test", ".corp.test", false),
            ("corp.test", "*.corp.test", false),
            ("api.corp.test", "*.corp.test", true),
            ("corp.test", "corp.test:443", true),
            ("corp.test:6443", "corp.test:443", false),
            ("corp.test", ",,:443,a/b", false),
            ("corp.test", "x,*", true),
            ("192.0.2.7", "192.0.2.1/24", true),
            ("192.0.2.7", "192.0.2.7:443", true),
            ("192.0.2.7", "192.0.2.70,.2.7,198.51.100.0/24", false),
            ("[2001:db8::1]", "2001:db8::1", true),
            ("[2001:db8::1]", "[2001:db8::1]:443", true),
            ("[2001:db8::1]", "2001:db8::/32", true),
        ] {
            let proxy = chosen(&format!("https://{host}"), &[("HTTPS_PROXY", "p"), ("NO_PROXY", list)]);
            assert_eq!(proxy.is_none(), is_exempt, "{host} with {list}");
        }
    }
}
