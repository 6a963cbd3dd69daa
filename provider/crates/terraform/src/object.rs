//! `davit_object`: one object, with the readiness and drift rules of a chart's.

use std::time::Duration;

use crate::replacing::Replaced;
use davit_marks::{Marked, Marks};
use davit_release::{
    DEFAULT_TIMEOUT, DriftStatus, FieldPath, Receipt, StandaloneObject, digest, find_placeholder, normalize,
    parse_manifest,
};
use serde_json::{Value, json};

use crate::block::Block;
use crate::call::{Applied, Call, Failure, Planned};
use crate::chart::string;

/// Refuses a `timeout` that Terraform's type for numbers lets through.
pub fn check(config: &Block) -> Result<(), Failure> {
    let timeout = config.get("timeout")?.value;
    if timeout.is_number() && timeout.as_u64().is_none_or(|seconds| seconds == 0 || u32::try_from(seconds).is_err()) {
        return Err(Failure(format!("timeout: it must be a whole number of seconds from 1 to {}", u32::MAX)));
    }
    Ok(())
}

pub async fn plan(
    call: &Call<'_>,
    prior: Option<&Block>,
    mut state: Block,
    old: Option<&Replaced>,
) -> Result<Planned, Failure> {
    let (mut replaced, mut has_work) = (Vec::new(), true);
    if call.connector().is_some() && !state.inputs()?.within("").has(Marks::UNKNOWN) {
        let single = open(call, &state, prior).await?;
        if prior.map(|prior| string(prior, "id")).transpose()?.is_some_and(|old| old != id(&single)) {
            replaced.push("manifest");
        } else if old.is_some_and(|old| old.id == id(&single)) {
            single.check_as_new(&call.report).await?;
        } else {
            let change = single.change(&call.report).await?;
            if let Some(replacement) = change.replacement() {
                call.report.warning(format!("{} will be replaced: {}", single.key().title(), replacement.reason));
            }
            has_work = prior.is_none() || change.writes();
        }
    }
    if has_work {
        ["receipt", "status"].into_iter().for_each(|name| state.set_unknown(name));
        state.set("drift", &json!([]).into())?;
    }
    if prior.is_none() || state.is_unknown("manifest") {
        state.set_unknown("id");
    }
    Ok(Planned { state, replaced })
}

pub async fn apply(call: &Call<'_>, prior: Option<Block>, state: Block) -> Applied {
    let mut kept = prior.clone();
    let result = write(call, prior.as_ref(), state, &mut kept).await;
    Applied::of(result.map(Some), kept)
}

/// A failed update leaves its receipt in `kept`, which tells the next plan that the object is not settled.
async fn write(
    call: &Call<'_>,
    prior: Option<&Block>,
    mut state: Block,
    kept: &mut Option<Block>,
) -> Result<Block, Failure> {
    if !state.is_unknown("receipt") {
        return Ok(state);
    }
    let single = open(call, &state, prior).await?;
    let (key, is_secret) = (id(&single), single.object.manifest.within("").has(Marks::HIDDEN));
    let report = call.report.about(single.key().title());
    let (receipt, live) = match prior {
        None => single.create(call.stop(), &report).await?,
        Some(_) => match single.apply(call.stop(), &report).await {
            Ok(applied) => applied,
            Err(unfinished) => {
                if let Some((kept, receipt)) = kept.as_mut().zip(unfinished.receipt) {
                    kept.set("receipt", &json!(json!(receipt).to_string()).into())?;
                }
                return Err(unfinished.error.into());
            }
        },
    };
    // A manifest that the plan did not know may turn out to name another object.
    if let Some(prior) = prior
        && string(prior, "id")? != key
    {
        destroy(call, prior).await?;
    }
    state.set("id", &json!(key).into())?;
    state.set("receipt", &json!(json!(receipt).to_string()).into())?;
    state.set("status", &json!(live.get("status").filter(|_| !is_secret).map(Value::to_string)).into())?;
    Ok(state)
}

pub async fn read(call: &Call<'_>, mut state: Block) -> Result<Option<Block>, Failure> {
    let paths = match open(call, &state, Some(&state)).await?.look().await?.0 {
        DriftStatus::Gone => return Ok(None),
        DriftStatus::Unchanged => Vec::new(),
        DriftStatus::Drifted { paths, .. } => paths,
    };
    state.set("drift", &json!(paths).into())?;
    Ok(Some(state))
}

/// Writes nothing to the cluster. The manifest is what the object's authors wrote, without a Secret's data.
pub async fn import(call: &Call<'_>, given: &str) -> Result<Block, Failure> {
    let identity = StandaloneObject::identity(given).ok_or_else(|| {
        Failure(format!("the id {given:?} is not of the form APIVERSION:KIND:NAMESPACE/NAME or APIVERSION:KIND:NAME"))
    })?;
    let found = StandaloneObject::find(call.cluster().await?, identity, &digest::token()?).await?;
    let (single, live) = found.ok_or_else(|| Failure(format!("the object {given} does not exist")))?;
    StandaloneObject::undeclared_variables(&live, &single.object.manifest.value).inspect(|it| call.report.warning(it));
    let is_secret = single.key().is("", "Secret");
    let mut state = Block::empty(davit_schema::terraform::object());
    for (name, value) in [
        ("id", json!(id(&single))),
        ("manifest", single.object.manifest.value.clone()),
        ("receipt", json!(json!(single.receipt()).to_string())),
        ("status", json!(live.get("status").filter(|_| !is_secret).map(Value::to_string))),
        ("drift", json!([])),
    ] {
        state.set(name, &value.into())?;
    }
    Ok(state)
}

pub async fn destroy(call: &Call<'_>, state: &Block) -> Result<(), Failure> {
    Ok(open(call, state, Some(state)).await?.delete(call.stop(), &call.report).await?)
}

fn id(single: &StandaloneObject) -> String {
    single.key().to_string()
}

pub fn receipt(state: &Block) -> Result<Receipt, Failure> {
    serde_json::from_str(&string(state, "receipt")?).map_err(|_| Failure("the state's receipt is damaged".into()))
}

pub async fn open(call: &Call<'_>, state: &Block, prior: Option<&Block>) -> Result<StandaloneObject, Failure> {
    let inputs = state.inputs()?.value;
    let receipt = match prior {
        Some(prior) => receipt(prior)?,
        None => Receipt::new(&digest::token()?),
    };
    // An older state may hold a zero, which would give its destroy no time at all.
    let timeout =
        inputs["timeout"].as_u64().filter(|seconds| *seconds > 0).map_or(DEFAULT_TIMEOUT, Duration::from_secs);
    let mut single =
        StandaloneObject::new(call.cluster().await?, manifest(&inputs["manifest"])?, receipt, timeout).await?;
    let paths = inputs["ignoreFields"].as_array().into_iter().flatten().filter_map(Value::as_str);
    single.ignored = paths
        .map(FieldPath::parse)
        .collect::<Result<_, _>>()
        .map_err(|problem| Failure(format!("ignore_fields: {problem}")))?;
    single.adopts |= inputs["adopt"] == true;
    single.skips_await = inputs["skipAwait"] == true;
    if let Some(prior) = prior {
        single.previous = manifest(&prior.inputs()?.value["manifest"]).ok().map(|mut previous| {
            normalize(&mut previous);
            previous.value
        });
    }
    Ok(single)
}

pub fn manifest(given: &Value) -> Result<Marked, Failure> {
    let mut objects = match given {
        // JSON is nearly YAML, but not in its escapes and large integers.
        Value::String(text) => {
            serde_json::from_str(text).map_or_else(|_| parse_manifest(text), |object| Ok(vec![object]))?
        }
        object => vec![object.clone()],
    };
    let count = objects.len();
    let object = objects.pop().filter(|object| count == 1 && object.is_object());
    let object = object.ok_or_else(|| Failure("manifest: it must hold exactly one object".into()))?;
    if let Some(problem) = find_placeholder(&object) {
        return Err(Failure(format!("manifest: {problem}. Take this object from `sensitive_manifests`")));
    }
    Ok(object.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_a_whole_number_that_a_clock_can_hold() {
        let passes = |timeout: Value| {
            let mut config = Block::empty(davit_schema::terraform::object());
            config.set("timeout", &timeout.into()).unwrap();
            check(&config).is_ok()
        };
        assert_eq!([Value::Null, json!(1), json!(600)].map(passes), [true; 3]);
        assert_eq!([json!(0), json!(-1), json!(1.5), json!(u64::MAX)].map(passes), [false; 4]);
    }
}
