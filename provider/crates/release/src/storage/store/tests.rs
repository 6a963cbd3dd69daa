//! The samples are what a released davit stored after a failed upgrade, with its list of API versions cut short.
//! They never change: clusters hold such records.

use davit_chart::{DeletePolicy, Event};
use davit_marks::Marks;

use super::*;
use davit_plan::model::record::Status;

/// Opens a sample, and checks that all of it was understood by writing it out again. Fields may have been added.
fn open<T: Serialize + DeserializeOwned>(sample: &str) -> T {
    let stored: Value = serde_json::from_str(sample).unwrap();
    let opened: T = unpack(&pack(&stored)).unwrap();
    assert_kept(&stored, &unpack(&pack(&opened)).unwrap(), "");
    opened
}

fn assert_kept(stored: &Value, rewritten: &Value, path: &str) {
    match (stored, rewritten) {
        (Value::Object(fields), Value::Object(_)) => {
            // The fields that a generated value lands in have taken over from its `owners`, and are found from its text.
            let fields = fields.iter().filter(|(name, _)| !(path.starts_with("/generated/") && *name == "owners"));
            fields.for_each(|(name, value)| assert_kept(value, &rewritten[name], &format!("{path}/{name}")));
        }
        // This list is a set, so its order says nothing.
        (Value::Array(old), Value::Array(new)) if path == "/hooks_seen" => {
            assert!(old.len() == new.len() && old.iter().all(|hook| new.contains(hook)), "{path}");
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, path));
        }
        _ => assert_eq!(stored, rewritten, "{path}"),
    }
}

#[test]
fn a_record_of_format_1_opens_whole() {
    let record: Record = open(include_str!("record-1.json"));
    let job = |name| Key::new("batch/v1", "Job", "sample", name);

    assert_eq!(record.status, Status::Failed);
    assert_eq!([&record.deployed, &record.attempt].map(|content| content.as_ref().unwrap().number), [1, 2]);
    assert!(record.progress.is_done(Event::PreUpgrade, &job("migrate")));
    assert!(!record.progress.is_done(Event::PostUpgrade, &job("check")));
    assert!(record.inventory[&job("seed")].finished.is_some());
    assert!(record.settings.ignored_fields(&Key::new("v1", "Secret", "sample", "login"))[0].covers("/data/extra"));
}

#[test]
fn a_revision_of_format_1_opens_whole() {
    let revision: Revision = open(include_str!("revision-1.json"));

    assert_eq!(revision.describe_hooks(Event::PreUpgrade, "").len(), 1);
    assert!(revision.hooks[0].names_policy(DeletePolicy::HookSucceeded));
    assert!(!revision.hooks[1].hook.names_a_policy);
    assert!(revision.objects[0].manifest.at("/data/password").has(Marks::HIDDEN));
    assert_eq!(revision.secrets, ["hW0wBU9X2ZCu"]);
}
