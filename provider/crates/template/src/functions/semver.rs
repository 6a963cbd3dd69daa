//! `semver`, `semverCompare` and the methods of a version.

use std::cmp::Ordering;

use davit_marks::Marks;

use crate::semver::{self, Constraint, Version};
use crate::{Call, Fault, Function, IntKind, Object, Outcome, Str, Type, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("semver", &[Type::String], |call| {
        Ok(Value::object(GoVersion { version: Version::parse(&call.str(0).lossy())?, is_pointer: true }))
    }),
    Function::new("semverCompare", &[Type::String, Type::String], |call| {
        let constraint = Constraint::parse(&call.str(0).lossy())?;
        Ok(constraint.matches(&Version::parse(&call.str(1).lossy())?).into())
    }),
];

impl From<semver::Error> for Fault {
    fn from(error: semver::Error) -> Self {
        error.to_string().into()
    }
}

/// `semver` returns a pointer, and the methods that change a version return a struct.
struct GoVersion {
    version: Version,
    is_pointer: bool,
}

const POINTER: &str = "*semver.Version";
const OTHER: &[Type] = &[Type::Named(POINTER)];

impl Object for GoVersion {
    fn type_name(&self) -> &'static str {
        if self.is_pointer { POINTER } else { "semver.Version" }
    }

    fn methods(&self) -> &'static [Function] {
        METHODS
    }

    fn display(&self) -> Option<Str> {
        Some(self.version.to_string().into())
    }

    fn to_json(&self) -> Value {
        self.version.to_string().into()
    }
}

static METHODS: &[Function] = &[
    Function::new("Major", &[], |call| Ok(unsigned(this(call)?.major))),
    Function::new("Minor", &[], |call| Ok(unsigned(this(call)?.minor))),
    Function::new("Patch", &[], |call| Ok(unsigned(this(call)?.patch))),
    Function::new("Prerelease", &[], |call| Ok(this(call)?.prerelease.as_str().into())),
    Function::new("Metadata", &[], |call| Ok(this(call)?.metadata.as_str().into())),
    Function::new("Original", &[], |call| Ok(this(call)?.original.as_str().into())),
    Function::new("String", &[], |call| Ok(this(call)?.to_string().into())),
    Function::new("Value", &[], |call| Ok(this(call)?.to_string().into())),
    Function::new("Compare", OTHER, |call| Ok(Value::int(compare(call)? as i64))),
    Function::new("Equal", OTHER, |call| Ok(compare(call)?.is_eq().into())),
    Function::new("LessThan", OTHER, |call| Ok(compare(call)?.is_lt().into())),
    Function::new("LessThanEqual", OTHER, |call| Ok(compare(call)?.is_le().into())),
    Function::new("GreaterThan", OTHER, |call| Ok(compare(call)?.is_gt().into())),
    Function::new("GreaterThanEqual", OTHER, |call| Ok(compare(call)?.is_ge().into())),
    Function::new("IncMajor", &[], |call| release(call, |old| Some([old.major.checked_add(1)?, 0, 0]))),
    Function::new("IncMinor", &[], |call| release(call, |old| Some([old.major, old.minor.checked_add(1)?, 0]))),
    Function::new("IncPatch", &[], |call| {
        release(call, |old| Some([old.major, old.minor, old.patch.checked_add(old.prerelease.is_empty().into())?]))
    }),
    Function::new("SetPrerelease", &[Type::String], |call| {
        let prerelease = label(call)?;
        semver::check_prerelease(&prerelease)?;
        Ok(respelled(Version { prerelease, ..this(call)?.clone() }))
    }),
    Function::new("SetMetadata", &[Type::String], |call| {
        Ok(respelled(Version { metadata: label(call)?, ..this(call)?.clone() }))
    }),
];

fn this<'a>(call: &Call<'a>) -> Result<&'a Version, Fault> {
    Ok(&call.this::<GoVersion>()?.version)
}

fn unsigned(number: u64) -> Value {
    Value::Int(number.cast_signed(), IntKind::Uint64, Marks::NONE)
}

fn compare(call: &Call<'_>) -> Result<Ordering, Fault> {
    Ok(this(call)?.cmp(&call.object::<GoVersion>(0)?.version))
}

fn label(call: &Call<'_>) -> Result<String, semver::Error> {
    Some(call.str(0).lossy().into_owned())
        .filter(|label| label.is_empty() || semver::is_label(label))
        .ok_or(semver::Error::Label)
}

fn release(call: &Call<'_>, numbers: fn(&Version) -> Option<[u64; 3]>) -> Outcome {
    let old = this(call)?;
    let [major, minor, patch] = numbers(old).ok_or("version increment would overflow uint64")?;
    Ok(respelled(Version { major, minor, patch, original: old.original.clone(), ..Version::default() }))
}

/// Brings a changed version's original text up to date, keeping its `v`.
fn respelled(mut version: Version) -> Value {
    let prefix = if version.original.starts_with('v') { "v" } else { "" };
    version.original = format!("{prefix}{version}");
    Value::object(GoVersion { version, is_pointer: false })
}
