//! What the server's refusals mean.

use davit_cluster::{ApiError, Cause, Error};

fn invalid(messages: &[&str]) -> Error {
    let cause = |message: &&str| {
        let reason = if message.starts_with("Forbidden") { "FieldValueForbidden" } else { "FieldValueInvalid" };
        Cause { reason: reason.into(), field: "spec".into(), message: (*message).into() }
    };
    Error::Api(ApiError { code: 422, causes: messages.iter().map(cause).collect(), ..Default::default() })
}

#[test]
fn a_conflict_is_immutable_only_if_every_cause_is() {
    let immutable = [
        r#"Invalid value: {"matchLabels":{"app":"b"}}: field is immutable"#,
        r#"Invalid value: v1.LabelSelector{MatchLabels:map[string]string{"app":"b"}}: field is immutable"#,
        r#"Invalid value: {"Kind":"Role","Name":"b"}: cannot change roleRef"#,
        r#"Invalid value: ["None"]: may not change once set"#,
        r#"Invalid value: "string": failed rule: self == oldSelf"#,
        "Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden",
        "Forbidden: pod updates may not change fields other than `spec.containers[*].image`",
        "Forbidden: field is immutable when `immutable` is set",
        "Forbidden: updates to parameters are forbidden.",
    ];
    let other = [
        "Invalid value: -1: must be greater than or equal to 0",
        r#"Invalid value: "field is immutable": a valid label must consist of alphanumeric characters"#,
        "Forbidden: field can not be less than previous value",
    ];
    for message in immutable {
        assert!(invalid(&[message]).is_immutable_conflict(), "{message}");
    }
    for message in other {
        assert!(!invalid(&[immutable[0], message]).is_immutable_conflict(), "{message}");
    }
    assert!(!invalid(&[]).is_immutable_conflict());
}

#[test]
fn a_denial_is_never_premature() {
    let table = [
        (404, r#"namespaces "shop" not found"#, true),
        (404, r#"configmaps "web" not found"#, false),
        (500, r#"Internal error occurred: failed calling webhook "x": connection refused"#, true),
        (403, r#"pods "web" is forbidden: error looking up service account a/b: serviceaccount "b" not found"#, true),
        (403, "unable to create new content in namespace shop because it is being terminated", true),
        (405, "create not allowed while custom resource definition is terminating", true),
        (403, r#"admission webhook "x" denied the request: service account not found"#, false),
        (403, r#"pods "web" is forbidden: exceeded quota: small"#, false),
        (403, r#"User "dev" cannot patch resource "pods""#, false),
    ];
    for (code, message, expected) in table {
        let error = Error::Api(ApiError { code, reason: "Any".into(), message: message.into(), causes: Vec::new() });
        assert_eq!(error.is_premature(), expected, "{message}");
    }
    let unknown =
        |api_version: &str| Error::UnknownKind { api_version: api_version.into(), kind: "X".into(), served: vec![] };
    assert!(unknown("example.com/v1").is_premature());
    assert!(!unknown("policy/v1beta1").is_premature());
}
