//! What the server's refusals mean.

use davit_cluster::{ApiError, Cause, Error, Overdraft, Refusal};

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
        assert_eq!(invalid(&[message]).refusal(), Some(Refusal::Immutable(vec!["spec".into()])), "{message}");
    }
    for message in other {
        assert_eq!(invalid(&[immutable[0], message]).refusal(), Some(Refusal::Invalid), "{message}");
    }
    assert_eq!(invalid(&[]).refusal(), Some(Refusal::Invalid));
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

#[test]
fn a_refusal_carries_what_its_message_names() {
    let overdraft = |resource: &str, requested: &str, used: &str, limit: &str| Overdraft {
        resource: resource.into(),
        requested: requested.into(),
        used: used.into(),
        limit: limit.into(),
    };
    let table = [
        (500, r#"failed calling webhook "a.example.com": refused"#, Refusal::WebhookDown("a.example.com".into())),
        (500, "request to convert CR to an invalid group/version: a.io/v1", Refusal::DroppedVersion("a.io/v1".into())),
        (422, "ValidatingAdmissionPolicy 'a' with binding 'b' denied request: already allocated", Refusal::Denied),
        (422, "spec.ports[0].nodePort: Invalid value: 30001: provided port is already allocated", Refusal::Allocated),
        (403, r#"User "dev" cannot patch resource "pods""#, Refusal::NoRight),
        (403, r#"user "dev" is attempting to grant RBAC permissions not currently held"#, Refusal::Escalation),
        (
            403,
            "exceeded quota: q, requested: pods=1,requests.cpu=500m, used: pods=2,requests.cpu=1, limited: pods=2,requests.cpu=1",
            Refusal::OverQuota(vec![overdraft("pods", "1", "2", "2"), overdraft("requests.cpu", "500m", "1", "1")]),
        ),
    ];
    for (code, message, expected) in table {
        let error = Error::Api(ApiError { code, reason: "Any".into(), message: message.into(), causes: Vec::new() });
        assert_eq!(error.refusal(), Some(expected), "{message}");
    }
}
