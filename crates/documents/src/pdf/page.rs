//! Follows the instructions that paint a PDF's pages (ISO 32000, 8 and 9), for their text, their
//! pictures and their shapes.
//!
//! Text is left out if it is off the page, tiny, or white or without ink where nothing else was painted.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use hayro_syntax::object::Object;
use memchr::memmem;

use super::drawing::Drawing;
use super::file::File;
use super::font::Font;
use super::geometry::{Bounds, Matrix, length};
use super::image;
use super::text::{Pen, Style};
use super::value::{Lexer, Token, Value, is_blank};
use crate::Sink;

/// Forms that are nested deeper are not painted.
const MAX_FORM_DEPTH: usize = 12;
/// Further saved states are counted, and restoring them changes nothing.
const MAX_SAVED_STATES: usize = 256;
/// Later pictures in a file are not looked at.
const MAX_PICTURES: usize = 200;
/// With more painted areas than this, all of a page counts as painted.
const MAX_GROUNDS: usize = 256;
/// No operator has more operands.
const MAX_OPERANDS: usize = 8;
/// A lighter grey cannot be told from the paper.
const WHITE: u8 = 245;

#[derive(Clone)]
struct State {
    matrix: Matrix,
    /// The grey for filling, and for stroking.
    greys: [u8; 2],
    line_width: f32,
    is_transparent: bool,
    text_mode: u8,
    style: Style,
}

/// Reads the pages of one file.
pub(super) struct Painter<'a> {
    file: &'a File<'a>,
    pub sink: &'a mut dyn Sink,
    pub pen: Pen,
    /// By the address of their dictionaries, which are kept so that no address is used again.
    fonts: HashMap<usize, (Value, Rc<Font>)>,
    seen_pictures: HashSet<u32>,
    pictures: usize,
    /// The streams of the forms that are being painted.
    open_forms: Vec<u32>,
    bounds: Bounds,
    drawing: Drawing,
    /// Where something other than white was painted.
    grounds: Vec<Bounds>,
    first_state: State,
}

impl<'a> Painter<'a> {
    pub fn new(file: &'a File<'a>, sink: &'a mut dyn Sink) -> Self {
        let first_state = State {
            matrix: Matrix::IDENTITY,
            greys: [0; 2],
            line_width: 1.0,
            is_transparent: false,
            text_mode: 0,
            style: Style::new(Rc::new(Font::load(file, &Value::Null))),
        };
        Self {
            file,
            sink,
            pen: Pen::new(),
            fonts: HashMap::default(),
            seen_pictures: HashSet::default(),
            pictures: 0,
            open_forms: Vec::new(),
            bounds: Bounds::EVERYTHING,
            drawing: Drawing::new(),
            grounds: Vec::new(),
            first_state,
        }
    }

    /// Paints a page, and then the forms that show its annotations, each at its corner.
    pub fn page(
        &mut self,
        contents: &Value,
        resources: &Value,
        bounds: Bounds,
        forms: &[(Value, Matrix)],
    ) {
        let (file, mut bytes) = (self.file, Vec::new());
        (self.bounds, self.drawing, self.grounds) = (bounds, Drawing::new(), Vec::new());
        for stream in contents.items() {
            let part = file.allowance.sparing(|| file.data(&file.resolve(stream), usize::MAX));
            if bytes.is_empty() {
                bytes = part.unwrap_or_default();
            } else if file.allowance.hold(1).is_some() {
                bytes.push(b'\n');
                bytes.extend(part.unwrap_or_default());
            }
        }
        self.run(&bytes, resources, self.first_state.clone());
        file.allowance.release(bytes);
        for (form, matrix) in forms {
            self.form(form, resources, State { matrix: *matrix, ..self.first_state.clone() });
        }
        self.pen.end_page();
        file.allowance
            .part(|| self.drawing.paint(bounds, file.allowance).map(|b| self.sink.bitmap(b)));
    }

    fn run(&mut self, bytes: &[u8], resources: &Value, mut state: State) {
        let mut lexer = Lexer::new(bytes, 0, self.file.allowance);
        let (mut operands, mut saved, mut depth) = (Vec::new(), Vec::new(), 0usize);
        let mut numbers = Vec::new();
        while let Some(token) = lexer.next() {
            match token {
                Token::Object(_) if operands.len() + numbers.len() == MAX_OPERANDS => continue,
                Token::Object(Object::Number(number)) => {
                    numbers.push(number.as_f32());
                    continue;
                }
                Token::Object(operand) => {
                    operands.push(operand);
                    continue;
                }
                Token::Word(b"q") => {
                    depth += 1;
                    saved.extend((depth <= MAX_SAVED_STATES).then(|| state.clone()));
                }
                Token::Word(b"Q") => {
                    depth = depth.saturating_sub(1);
                    state = saved.drain(depth.min(saved.len())..).next().unwrap_or(state);
                }
                Token::Word(b"BI") => _ = self.inline_picture(&mut lexer, &state),
                Token::Word(word) => match operands.last() {
                    Some(operand) => {
                        self.with_operand(word, operand, &numbers, resources, &mut state)
                    }
                    None => self.with_numbers(word, &numbers, &mut state),
                },
            }
            operands.clear();
            numbers.clear();
        }
    }

    fn with_numbers(&mut self, operator: &[u8], numbers: &[f32], state: &mut State) {
        let (drawing, at) = (&mut self.drawing, |x: f32, y: f32| state.matrix.place([x, y]));
        match (operator, numbers) {
            (b"cm", &[a, b, c, d, e, f]) => {
                state.matrix = Matrix([a, b, c, d, e, f]).then(state.matrix)
            }
            (b"m", &[x, y]) => drawing.move_to(at(x, y)),
            (b"l" | b"c" | b"v" | b"y", _) => {
                // A curve is taken for the lines through its control points.
                numbers.as_chunks().0.iter().for_each(|&[x, y]| drawing.line_to(at(x, y)));
            }
            (b"re", &[x, y, width, height]) => {
                drawing.move_to(at(x, y));
                for [x, y] in [[x + width, y], [x + width, y + height], [x, y + height], [x, y]] {
                    drawing.line_to(at(x, y));
                }
            }
            (b"h", _) => drawing.close(),
            (b"f" | b"F" | b"f*" | b"B" | b"B*" | b"b" | b"b*", _) if !state.is_transparent => {
                let bounds = drawing.fill(state.greys[0], operator.ends_with(b"*"));
                if state.greys[0] < WHITE {
                    self.add_ground(bounds);
                }
            }
            (b"S" | b"s", _) => {
                drawing.stroke(state.greys[1], length(state.matrix.turn([state.line_width, 0.0])));
            }
            (b"n" | b"f" | b"F" | b"f*" | b"B" | b"B*" | b"b" | b"b*", _) => _ = drawing.end_path(),
            (b"w", &[width]) => state.line_width = width,
            (b"g" | b"rg" | b"k", _) => state.greys[0] = grey_of(numbers),
            (b"G" | b"RG" | b"K", _) => state.greys[1] = grey_of(numbers),
            // One number may be an amount of ink or a place in a palette, so it is never taken for white.
            (b"sc" | b"scn", [_]) => state.greys[0] = 0,
            (b"sc" | b"scn", _) => state.greys[0] = grey_of(numbers),
            (b"SC" | b"SCN", _) => state.greys[1] = grey_of(numbers),
            (b"BT", _) => self.pen.set(Matrix::IDENTITY),
            (b"Tm", &[a, b, c, d, e, f]) => self.pen.set(Matrix([a, b, c, d, e, f])),
            (b"Td", &[x, y]) => self.pen.start_line(x, y),
            (b"TD", &[x, y]) => {
                state.style.leading = -y;
                self.pen.start_line(x, y);
            }
            (b"T*", _) => self.pen.start_line(0.0, -state.style.leading),
            (b"TL", &[leading]) => state.style.leading = leading,
            (b"Tc", &[spacing]) => state.style.letter_spacing = spacing,
            (b"Tw", &[spacing]) => state.style.word_spacing = spacing,
            (b"Tz", &[percent]) => state.style.stretch = percent / 100.0,
            (b"Tr", &[mode]) => state.text_mode = mode as u8,
            _ => {}
        }
    }

    fn with_operand(
        &mut self,
        operator: &[u8],
        operand: &Object<'_>,
        numbers: &[f32],
        resources: &Value,
        state: &mut State,
    ) {
        let file = self.file;
        let resource = |kind: &str, name: &[u8]| file.get(&file.get(resources, kind), name);
        match (operator, operand) {
            (b"Tj", Object::String(string)) => self.show(string, state),
            (b"'" | b"\"", Object::String(string)) => {
                self.pen.start_line(0.0, -state.style.leading);
                self.show(string, state);
            }
            (b"TJ", Object::Array(items)) => {
                items.iter::<Object<'_>>().for_each(|item| match item {
                    Object::String(string) => self.show(&string, state),
                    Object::Number(back) => {
                        self.pen.advance(
                            -back.as_f32() / 1000.0 * state.style.size * state.style.stretch,
                        );
                    }
                    _ => {}
                })
            }
            (b"Tf", Object::Name(name)) if !self.pen.has_enough() => {
                state.style.size = numbers.first().copied().unwrap_or(state.style.size);
                let dictionary = resource("Font", name);
                let address = dictionary.entries().as_ptr().addr();
                let load = || (dictionary.clone(), Rc::new(Font::load(file, &dictionary)));
                state.style.font = Rc::clone(&self.fonts.entry(address).or_insert_with(load).1);
            }
            (b"gs", Object::Name(name)) => {
                let opacity = file.get(&resource("ExtGState", name), "ca").number();
                state.is_transparent =
                    opacity.map_or(state.is_transparent, |opacity| opacity < 0.04);
            }
            (b"cs", _) => state.greys[0] = 0,
            (b"scn", Object::Name(name)) => {
                state.greys[0] = 128;
                // A tiling pattern can hold text and pictures. It is read where it stands, and once.
                let pattern = resource("Pattern", name);
                if matches!(&pattern, Value::Stream(own) if self.seen_pictures.insert(own.id.0)) {
                    self.form(&pattern, resources, self.first_state.clone());
                }
            }
            (b"sh", _) => self.add_ground(Bounds::EVERYTHING),
            (b"Do", Object::Name(name)) => {
                let object = resource("XObject", name);
                match file.get(&object, "Subtype").bytes() {
                    b"Image" => self.picture(&object, state),
                    _ => self.form(&object, resources, state.clone()),
                }
            }
            _ => {}
        }
    }

    fn show(&mut self, string: &[u8], state: &State) {
        let lacks_ink = match state.text_mode {
            1 | 5 => state.greys[1] >= WHITE,
            2 | 6 => state.greys[0].min(state.greys[1]) >= WHITE,
            // Recognised text lies without ink over the scan that shows it.
            3 => true,
            7 => false,
            _ => state.greys[0] >= WHITE || state.is_transparent,
        };
        let work = 16 + 2 * string.len() + if lacks_ink { self.grounds.len() / 2 } else { 0 };
        if self.file.allowance.spend(work).is_some() {
            self.pen.show(string, &state.style, state.matrix, |point| {
                self.bounds.reaches(point, 10.0)
                    && (!lacks_ink || self.grounds.iter().any(|ground| ground.reaches(point, 2.0)))
            });
        }
    }

    fn add_ground(&mut self, bounds: Bounds) {
        if self.grounds.len() == MAX_GROUNDS {
            self.grounds = vec![Bounds::EVERYTHING];
        }
        self.grounds.push(bounds);
    }

    fn form(&mut self, form: &Value, resources: &Value, mut state: State) {
        let (file, Value::Stream(stream)) = (self.file, form) else { return };
        if self.open_forms.contains(&stream.id.0)
            || file.allowance.within(self.open_forms.len() < MAX_FORM_DEPTH).is_none()
        {
            return;
        }
        let own = file.get(form, "Resources");
        state.matrix =
            file.numbers(form, "Matrix").map_or(Matrix::IDENTITY, Matrix).then(state.matrix);
        self.open_forms.push(stream.id.0);
        file.allowance.sparing(|| {
            let bytes = file.data(form, usize::MAX).unwrap_or_default();
            self.run(&bytes, if own.is_null() { resources } else { &own }, state);
            file.allowance.release(bytes);
        });
        self.open_forms.pop();
    }

    /// Notes the area that a picture covers. Says whether one of this size is to be read.
    fn admits(&mut self, picture: &Value, state: &State) -> bool {
        let corners = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]];
        self.add_ground(Bounds::around(corners.map(|corner| state.matrix.place(corner))));
        let is_new = !matches!(picture, Value::Stream(own) if !self.seen_pictures.insert(own.id.0));
        is_new && image::size(self.file, picture).is_some() && {
            self.pictures += 1;
            self.file.allowance.within(self.pictures <= MAX_PICTURES).is_some()
        }
    }

    fn picture(&mut self, picture: &Value, state: &State) {
        let file = self.file;
        // A picture of one colour can have its whole shape in its mask.
        let masks = ["SMask", "Mask"].map(|key| (file.get(picture, key), true));
        for (picture, is_partial) in [(picture.clone(), false)].into_iter().chain(masks) {
            if matches!(picture, Value::Stream(_)) && self.admits(&picture, state) {
                image::read(file, &picture, is_partial, self.sink);
            }
        }
    }

    /// The entries of a dictionary follow `BI`, and the data stands between `ID` and `EI` (8.9.7).
    fn inline_picture(&mut self, lexer: &mut Lexer<'_, '_>, state: &State) -> Option<()> {
        let file = self.file;
        let mut entries = Vec::new();
        let picture = file.allowance.part(|| {
            while !lexer.accept("ID") {
                let Value::Name(key) = lexer.value()? else { return None };
                entries.push((Box::from(&*key), lexer.value()?));
            }
            entries.sort_by(|a: &(Box<[u8]>, _), b| a.0.cmp(&b.0));
            Some(Value::Dictionary(entries.into()))
        })?;
        let rest = lexer.rest;
        let ends_there = |&at: &usize| {
            let after = &rest[at + 2..rest.len().min(at + 8)];
            after.first().is_none_or(|&byte| is_blank(byte)) && after.is_ascii()
        };
        let end = memmem::find_iter(rest, b"EI").find(ends_there).unwrap_or(rest.len());
        lexer.rest = &rest[end..];
        file.allowance.spend(end)?;
        self.admits(&picture, state).then_some(())?;
        file.allowance.part(|| {
            let encoded = file.undo_outer_filters(&picture, rest.get(1..end)?.into())?;
            image::read_encoded(file, &picture, &encoded, false, self.sink)
        })
    }
}

fn grey_of(colour: &[f32]) -> u8 {
    let light = match *colour {
        [grey] => grey,
        [red, green, blue] => 0.3 * red + 0.59 * green + 0.11 * blue,
        [cyan, magenta, yellow, black] => 1.0 - 0.3 * cyan - 0.59 * magenta - 0.11 * yellow - black,
        _ => 0.0,
    };
    (light * 255.0) as u8
}
