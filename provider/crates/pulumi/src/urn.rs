//! Pulumi's resource names: `urn:pulumi:STACK::PROJECT::PARENT_TYPE$TYPE::NAME`.

/// The text is not a Pulumi URN.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a Pulumi URN")]
pub struct InvalidUrn(String);

/// The parts of a URN that tell which resource a call is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Urn<'a> {
    /// The resource's own type, without those of its parents.
    pub token: &'a str,
    /// The resource's name, which may hold any character.
    pub name: &'a str,
}

impl<'a> Urn<'a> {
    /// Splits a URN. Older engines send a resource's type and name in no other form.
    pub fn parse(urn: &'a str) -> Result<Self, InvalidUrn> {
        let invalid = || InvalidUrn(urn.to_owned());
        let mut parts = urn.strip_prefix("urn:pulumi:").ok_or_else(invalid)?.splitn(4, "::").skip(2);
        let (types, name) = parts.next().zip(parts.next()).ok_or_else(invalid)?;
        let token = types.rsplit_once('$').map_or(types, |(_, own)| own);
        Ok(Self { token, name })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_last_type_and_the_whole_name() {
        for (types, token, name) in [
            ("davit:index:Chart", "davit:index:Chart", "web"),
            ("davit:index:Chart$davit:batch/v1:Job", "davit:batch/v1:Job", "web:pre-hook:prod/migrate"),
            ("a:b:C$davit:index:Chart$davit:x.io/v1:Role", "davit:x.io/v1:Role", "web:system::leader$1"),
        ] {
            let urn = format!("urn:pulumi:dev::shop::{types}::{name}");
            assert_eq!(Urn::parse(&urn).unwrap(), Urn { token, name });
        }
    }

    #[test]
    fn refuses_other_text() {
        for text in ["", "dev::shop::davit:index:Chart::web", "urn:pulumi:dev::shop::davit:index:Chart"] {
            assert!(Urn::parse(text).is_err(), "{text}");
        }
    }
}
