//! An HTML tag and its attributes, in one reusable buffer.

/// Later attributes of a tag are ignored.
const MAX_ATTRIBUTES: usize = 64;

/// A tag's name, then each attribute's name and value, end to end.
pub(super) struct Tag {
    pub bytes: Vec<u8>,
    /// Where each attribute's name starts and ends.
    pub names: Vec<(usize, usize)>,
}

impl Tag {
    fn start_of(&self, attribute: usize) -> usize {
        self.names.get(attribute).map_or(self.bytes.len(), |&(start, _)| start)
    }

    pub fn name(&self) -> &[u8] {
        &self.bytes[..self.start_of(0)]
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.names.iter().take(MAX_ATTRIBUTES).enumerate().map(|(index, &(start, end))| {
            (&self.bytes[start..end], &self.bytes[end..self.start_of(index + 1)])
        })
    }

    /// An attribute's value, which is empty if it is missing.
    pub fn get(&self, wanted: &[u8]) -> &[u8] {
        self.attributes().find(|&(name, _)| name == wanted).map_or(&[], |(_, value)| value)
    }
}
