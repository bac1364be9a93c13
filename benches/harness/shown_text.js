// Returns the text that this page shows, from its layout. A word is shown if its letters are large enough, a click on it
// would reach its element, and its colour differs from what is painted under it.
() => {
  const MIN_HEIGHT = 4, MIN_CONTRAST = 16;
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { pointer-events: auto !important; scroll-behavior: auto !important }");
  document.adoptedStyleSheets = [sheet];

  const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const painted = new Map();
  // The colour that these give when each is painted over the one before, on white.
  const paint = (layers) => {
    const key = layers.join(";");
    if (!painted.has(key)) {
      for (const [colour, opacity] of [["white", 1], ...layers]) {
        Object.assign(pixel, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
      }
      painted.set(key, [...pixel.getImageData(0, 0, 1, 1).data]);
    }
    return painted.get(key);
  };
  const opacityOf = (element) => (element ? getComputedStyle(element).opacity * opacityOf(element.parentElement) : 1);

  const standsOut = (element, under) => {
    const style = getComputedStyle(element), opacity = opacityOf(element);
    // The body's background fills the window.
    const grounds = [...new Set([document.documentElement, document.body, ...under.reverse()])].map((e) => getComputedStyle(e));
    const layers = grounds.map((ground) => [ground.backgroundColor, 1]);
    const top = grounds.findLastIndex((ground) => ground.backgroundColor.startsWith("rgb("));
    const isOnPicture = grounds.slice(Math.max(top, 0)).some((ground) => /gradient|data:/.test(ground.backgroundImage));
    if (isOnPicture || style.textShadow !== "none") return opacity * 255 >= MIN_CONTRAST;
    const ground = paint(layers), ink = paint([...layers, [style.webkitTextFillColor, opacity]]);
    return ink.some((channel, at) => Math.abs(channel - ground[at]) >= MIN_CONTRAST);
  };

  // The part of a word on one line, in the page's coordinates, if it is shown.
  const shownBox = (range, element, line) => {
    let box = range.getClientRects()[line];
    if (box.height < MIN_HEIGHT || box.width < 1) return null;
    const middle = () => [box.left + Math.min(box.width / 2, 20), box.top + box.height / 2];
    const [x, y] = middle();
    if (x < 0 || y < 0 || x >= innerWidth - 20 || y >= innerHeight - 20) {
      scrollBy(x - innerWidth / 2, y - 50);
      box = range.getClientRects()[line];
    }
    // The list lacks an element whose text has run out of its box.
    const stack = [document.elementFromPoint(...middle()), ...document.elementsFromPoint(...middle())].filter(Boolean);
    const at = stack.lastIndexOf(element);
    if (at < 0 || !standsOut(element, stack.slice(at))) return null;
    return new DOMRect(box.left + scrollX, box.top + scrollY, box.width, box.height);
  };

  let text = "", last = null;
  const walker = document.createTreeWalker(document, NodeFilter.SHOW_TEXT), range = new Range();
  for (let node; (node = walker.nextNode()); ) {
    if (!node.parentElement.checkVisibility({ visibilityProperty: true })) continue;
    for (const word of node.data.matchAll(/\S+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const boxes = [...range.getClientRects()].map((_, line) => shownBox(range, node.parentElement, line)).filter(Boolean);
      if (boxes.length === 0) continue;
      const [box] = boxes;
      const continues = last && word.index === 0 && Math.abs(box.left - last.right) < 1.5 && box.top < last.bottom && last.top < box.bottom;
      text += (continues ? "" : " ") + word[0];
      last = boxes.at(-1);
    }
  }
  for (const field of document.querySelectorAll("input:not([type=hidden], [type=checkbox], [type=radio]), textarea, select")) {
    if (field.checkVisibility({ visibilityProperty: true, opacityProperty: true })) {
      text += " " + (field.selectedOptions?.[0]?.text ?? (field.value || field.placeholder || ""));
    }
  }
  return text;
}
