//! Kubernetes' quantities, such as `500m` and `2Gi`.

use serde_json::Value;

/// The amount that a quantity stands for. It is exact enough to compare sizes and quotas.
pub fn amount(quantity: &str) -> Option<f64> {
    let quantity = quantity.trim();
    let (number, suffix) = quantity.split_at(quantity.trim_end_matches(char::is_alphabetic).len());
    let power = |prefixes: &str, prefix: &str| Some(prefixes.find(prefix).filter(|_| prefix.len() == 1)? as i32 + 1);
    let factor = match suffix.strip_suffix('i') {
        _ if suffix.is_empty() => 1.0,
        Some(prefix) => 1024_f64.powi(power("KMGTPE", prefix)?),
        None => 1000_f64.powi(power("kMGTPE", suffix).or_else(|| Some(-power("mun", suffix)?))?),
    };
    Some(number.parse::<f64>().ok()? * factor)
}

/// The amount of a field, which a manifest may give as a number.
pub fn amount_of(field: &Value) -> Option<f64> {
    field.as_f64().or_else(|| amount(field.as_str()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_suffix_is_a_factor() {
        for (quantity, expected) in [
            ("2", Some(2.0)),
            ("500m", Some(0.5)),
            ("1.5Ki", Some(1536.0)),
            ("1G", Some(1e9)),
            ("1e3", Some(1e3)),
            ("1K", None),
            ("1i", None),
            ("", None),
        ] {
            assert_eq!(amount(quantity), expected, "{quantity}");
        }
    }
}
