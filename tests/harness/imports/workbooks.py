"""The smallest xlsx files that a reader accepts."""

import io
import zipfile

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"


def cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    return f'<c r="{place}"><v>{value}</v></c>'


def xlsx(**sheets):
    """Each sheet maps places, such as A1, to values. A range, such as A1:A3, is a merged cell."""
    buffer, listed, links = io.BytesIO(), "", ""
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, (name, cells) in enumerate(sheets.items(), 1):
            listed += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
            links += f'<Relationship Id="r{number}" Type="{OFFICE}/worksheet" Target="worksheets/{number}.xml"/>'
            rows = "".join(f"<row>{cell(place.partition(':')[0], value)}</row>" for place, value in cells.items())
            merged = "".join(f'<mergeCell ref="{place}"/>' for place in cells if ":" in place)
            merges = f"<mergeCells>{merged}</mergeCells>" if merged else ""
            sheet = f'<worksheet xmlns="{MAIN}"><sheetData>{rows}</sheetData>{merges}</worksheet>'
            archive.writestr(f"xl/worksheets/{number}.xml", sheet)
        book = f'<workbook xmlns="{MAIN}" xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>'
        root = f'<Relationship Id="r" Type="{OFFICE}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("xl/workbook.xml", book)
        archive.writestr("xl/_rels/workbook.xml.rels", f'<Relationships xmlns="{PACKAGE}">{links}</Relationships>')
        archive.writestr("_rels/.rels", f'<Relationships xmlns="{PACKAGE}">{root}</Relationships>')
    return buffer.getvalue()
