//! Reads the provider's settings, and gets those that are not known yet past the engine.
//!
//! The engine makes no call to a provider whose checked settings hold an unknown, so a preview would have no children.
//! CheckConfig therefore returns a known stand-in for each, and Configure takes that for an unknown again.

use davit_marks::{Marked, Marks};
use davit_release::{Connector, text};
use prost_types::Struct;
use serde_json::Value;
use tonic::Status;

use crate::context::Configuration;
use crate::failure::failed;
use crate::property::{decode, places_of};

/// A preview shows this as the setting's value.
const STAND_IN: &str = "(not known yet)";

/// The settings as the engine is to hold them.
pub fn checked(mut config: Marked) -> Marked {
    // A program without a generated SDK does not mark these itself.
    for key in ["token", "clientKey", "exec", "registries", "kubeconfig"] {
        if config.value[key].as_str().is_some_and(|text| key != "kubeconfig" || text.contains(['\n', '{'])) {
            config.mark(format!("/{key}"), Marks::SECRET);
        }
    }
    config.value = config.replaced(Marks::UNKNOWN, |_, _| STAND_IN.into());
    config.marks.values_mut().for_each(|marks| *marks = marks.without(Marks::UNKNOWN));
    config
}

/// The configuration without the engine's own keys. SDKs send anything but a string as JSON text.
pub fn configuration(properties: Option<&Struct>) -> Result<Configuration, Status> {
    let mut config = decode(properties).map_err(failed)?;
    let version = text(&config.value, "/version").to_owned();
    let urls = ["/pluginDownloadURL", "/__internal/pluginDownloadURL"].map(|place| text(&config.value, place));
    let download_url = urls.into_iter().find(|url| !url.is_empty()).unwrap_or_default().to_owned();
    for key in ["version", "pluginDownloadURL", "__internal"] {
        config.remove(key);
    }
    for key in ["insecure", "exec", "registries", "clusterGone", "configPaths", "qps", "burstLimit"] {
        if let Some(parsed) = config.value[key].as_str().and_then(|json| serde_json::from_str(json).ok()) {
            config.value[key] = parsed;
        }
    }
    for place in places_of(&config.value, &Value::from(STAND_IN)) {
        config.mark(place, Marks::UNKNOWN);
    }
    Ok(Configuration {
        connector: Connector::new(config).map_err(failed)?,
        version,
        download_url,
        reference: String::new(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::property::encode;

    #[test]
    fn an_unknown_setting_is_known_to_the_engine_and_unknown_to_davit() {
        for (place, marks, is_known) in [
            ("/host", Marks::NONE, true),
            ("/host", Marks::UNKNOWN, false),
            ("/token", Marks::UNKNOWN | Marks::SECRET, false),
            ("/insecure", Marks::UNKNOWN, false),
            ("/exec/args/0", Marks::UNKNOWN, false),
        ] {
            let exec = json!({"apiVersion": "v1", "command": "login", "args": ["a"]});
            let mut config = Marked::from(json!({"host": "h", "token": "t", "insecure": "true", "exec": exec}));
            config.mark(place, marks);
            let sent = encode(&checked(config));
            let held = decode(Some(&sent)).unwrap();
            assert!(!held.within("").has(Marks::UNKNOWN) && held.at("/token").has(Marks::SECRET), "{place}");
            assert_eq!(configuration(Some(&sent)).unwrap().connector.is_known(), is_known, "{place}");
        }
    }
}
