//! The one way to read a password from a file, for the database, the console and IMAP alike.

/// The first line that is not blank, however the file was saved.
pub fn password_in(file: &[u8]) -> Option<String> {
    let text = encoding_rs::UTF_8.decode(file).0;
    text.split(['\r', '\n']).find(|line| !line.trim().is_empty()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_password_is_the_same_however_its_file_was_saved() {
        for file in
            [&b"a b"[..], b"\xef\xbb\xbfa b\r\n", b"\n \na b\n# a note\n", b"\xff\xfea\0 \0b\0\r\0"]
        {
            assert_eq!(super::password_in(file).unwrap(), "a b");
        }
    }
}
