//! The source around a call, which tells apart generated values that are otherwise named alike.

use super::Frame;

impl Frame<'_> {
    /// For each open template that prints the current action's result: its source, and where in it that action starts.
    /// Marked text that was given to `tpl` is left out.
    pub fn printing_sources(&self) -> Vec<(&[u8], usize)> {
        let unmarked = self.chain().filter(|frame| !frame.tree.source.is_marked());
        unmarked
            .filter_map(|frame| {
                let action = frame.action.filter(|action| action.targets.is_empty())?;
                Some((frame.tree.source.as_bytes(), action.at.range().start))
            })
            .collect()
    }
}
