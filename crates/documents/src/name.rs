//! What a file's name claims, and whether the content belies it.

use crate::kind::Kind;

const PROGRAMS: &str = "apk app appx appxbundle cpl chm dll exe jar msi msix msp pif scr xll";
const SCRIPTS: &str =
    "bat cmd command hta js jse msc ps1 psm1 reg sct sh vb vbe vbs ws wsc wsf wsh";
const SHORTCUTS: &str = "appref-ms iqy library-ms lnk scf search-ms settingcontent-ms url";
const OFFICE: &str =
    "doc docm docx dot dotm dotx pot potx pps ppsx ppt pptm pptx xls xlsb xlsm xlsx";

/// The extensions that promise each kind.
const CLAIMS: [(Kind, &str); 22] = [
    (Kind::Pdf, "pdf"),
    (Kind::Office, OFFICE),
    (Kind::OpenDocument, "odg odp ods odt"),
    (Kind::Rtf, "rtf"),
    (Kind::Message, "eml mht mhtml"),
    (Kind::Calendar, "ics"),
    (Kind::Html, "htm html shtm shtml xht xhtm xhtml"),
    (Kind::Svg, "svg"),
    (Kind::Text, "csv log txt"),
    (Kind::Picture, "bmp gif heic jpeg jpg png tif tiff webp"),
    (Kind::Zip, "zip"),
    (Kind::Gzip, "gz svgz tgz"),
    (Kind::Bzip2, "bz2"),
    (Kind::Xz, "xz"),
    (Kind::Tar, "tar"),
    (Kind::SevenZip, "7z"),
    (Kind::Rar, "rar"),
    (Kind::DiskImage, "img iso"),
    (Kind::Program, PROGRAMS),
    (Kind::Script, SCRIPTS),
    (Kind::Shortcut, SHORTCUTS),
    // Sound and film, which are not told apart by content.
    (Kind::Unknown, "avi m4a mov mp3 mp4 ogg wav"),
];

/// The name of a file, with or without its folders.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a>(&'a str);

impl<'a> Name<'a> {
    /// Drops the folders, and the dots and blanks at the end, which Windows drops too.
    pub fn new(path: &'a str) -> Self {
        let path = path.trim_end_matches(|c: char| c == '.' || c <= ' ' || c.is_whitespace());
        Self(path.rsplit(['/', '\\']).next().unwrap_or(path))
    }

    /// The name itself.
    pub fn as_str(self) -> &'a str {
        self.0
    }

    /// What follows the last dot.
    pub fn extension(self) -> Option<&'a str> {
        Some(self.0.rsplit_once('.')?.1)
    }

    /// The name without its extension.
    pub fn stem(self) -> Self {
        Self::new(self.0.rsplit_once('.').map_or("", |(stem, _)| stem))
    }

    /// The kind that its extension promises.
    pub fn claim(self) -> Option<Kind> {
        let extension = self.extension()?;
        let has = |list: &str| list.split(' ').any(|one| one.eq_ignore_ascii_case(extension));
        CLAIMS.iter().find(|(_, list)| has(list)).map(|&(kind, _)| kind)
    }

    /// Whether a person would take a file of this name for something other than it is. `content` is
    /// `None` for a file that could only be listed.
    pub fn belies(self, content: Option<Kind>) -> bool {
        use Kind::*;
        // An override shows `fdp.exe` as `exe.pdf`.
        if self.0.contains('\u{202e}') {
            return true;
        }
        let Some(claim) = self.claim() else { return false };
        // Windows hides the last extension, so `a.pdf.exe` is shown as `a.pdf`.
        let inner = Self::new(self.stem().0.trim_end_matches(['_', '-'])).claim();
        let seems_harmless = matches!(inner, Some(Pdf | Office | Picture | Text | Unknown));
        if seems_harmless && (claim.runs() || matches!(claim, Html | Svg)) {
            return true;
        }
        match (claim, content.unwrap_or(claim)) {
            (claim, content) if claim == content => false,
            (_, Empty) => false,
            (Program | Script | Shortcut, _) => false,
            // A saved script, page or message is text too.
            (Text, Script | Xml | Message | Calendar | Unknown) => false,
            (Html | Svg, Html | Svg | Xml | Text) | (Message | Calendar, Text) => false,
            // Office opens all of these, and programs export them under its extensions.
            (Office, FlatOffice | Rtf | Compound | Text | Xml) | (Rtf, Office) => false,
            (Zip, Office | OpenDocument) => false,
            // Not every format of these is known here.
            (Picture | DiskImage | Tar, Unknown) => false,
            _ => true,
        }
    }
}
