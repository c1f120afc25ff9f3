"""The unlit surfaces of a simulated scene: walls, furniture, projection cloths and the bodies of devices."""

import cv2
import numpy as np

from scunwarp.geometry import Float64Array
from scunwarp.training.finder.canvas import Camera, blend_masked, fill_polygon, paste_texture, to_linear
from scunwarp.training.finder.textures import Color, TextureGenerator


class Room:
    """Draws into `albedo`, an H×W×3 uint8 image, and lists in `distractors` what could be mistaken for a screen.

    Args:
        textures: The source of textures and of randomness.
        camera: The view.
        screen_height: The main screen's height in scene units.
        photo_probability: That the background is a real photograph rather than a plain wall.
    """

    def __init__(
        self, textures: TextureGenerator, camera: Camera, screen_height: float, photo_probability: float
    ) -> None:
        self.textures, self.random = textures, textures.random
        self.camera, self.screen_height = camera, screen_height
        self.has_photo = self.random.random() < photo_probability
        background = textures.sample_crop("photos", camera.size, 0.35) if self.has_photo else textures.make_surface()
        self.albedo = cv2.resize(background, camera.size)
        self.distractors: list[Float64Array] = []
        self.glass: list[Float64Array] = []  # surfaces that reflect

    def draw_furniture(self) -> None:
        """Draw a floor or desk, a ceiling, and panels and objects of all sizes."""
        r, textures, extent = self.random, self.textures, self.camera.extent
        if r.random() < (0.3 if self.has_photo else 0.75):
            top = self.screen_height / 2 + r.uniform(-0.2, 0.3) * extent
            self._paste_texture(textures.make_surface(), 0, top, 3 * extent, extent, r.uniform(0, 1.3))
        if r.random() < (0.1 if self.has_photo else 0.35):
            bottom = -self.screen_height / 2 - r.uniform(-0.05, 0.2) * extent
            self._paste_texture(textures.make_surface(), 0, bottom - extent, 3 * extent, extent)
        panels = [
            textures.make_board,
            textures.make_surface,
            textures.make_keyboard,
            textures.make_window,
            textures.make_circuit_board,
        ]
        for _ in range(r.choice([0, 1, 3] if self.has_photo else [0, 2, 5, 9, 14])):
            x, y = (r.uniform(-0.7, 0.7) * extent for _ in range(2))
            width, height = (extent * 0.02 * 32 ** r.random() ** 0.7 for _ in range(2))
            pose = r.choice([(0, 0), (0, 0), (0, 0), (r.uniform(0, 1.4), 0), (r.uniform(0, 1.4), r.uniform(-1, 1))])
            if r.random() < 0.5:
                rim = extent * r.uniform(0.002, 0.02)
                self._fill_rectangle(textures.sample_color(), x, y - rim, width + 2 * rim, height + 2 * rim, *pose)
            if r.random() < 0.3:
                quad = self._fill_rectangle(textures.sample_color(), x, y, width, height, *pose)
            else:
                quad = self._paste_texture(r.choices(panels, [4, 3, 0.7, 1, 0.7])[0](), x, y, width, height, *pose)
            if min(width, height) > 0.1 * extent:
                self.distractors.append(quad)
        for _ in range(r.choice([0, 0, 2, 8])):
            self.draw_clutter(self.albedo, r.uniform(0, self.camera.size[0]), r.uniform(0, self.camera.size[1]))

    def draw_clutter(self, image: np.ndarray, x: float, y: float) -> None:
        """Draw a cable, or an irregular cutout of a photograph, around the pixel (x, y)."""
        r, side = self.random, max(self.camera.size)
        if r.random() < 0.35:
            heading = r.uniform(0, 7) + np.cumsum(np.repeat([r.gauss(0, 0.2) for _ in range(4)], 8))
            path = np.cumsum([np.cos(heading), np.sin(heading)], 1).T * side * r.uniform(0.005, 0.04) + (x, y)
            color = self.textures.sample_color()
            cv2.polylines(image, [path.astype(np.int32)], False, color, r.randint(1, 4), cv2.LINE_AA)
            return
        radius = round(side * r.uniform(0.03, 0.16))
        left, top = max(0, round(x) - radius), max(0, round(y) - radius)
        region = image[top : top + 2 * radius, left : left + 2 * radius]
        if region.size:
            size, mask = (region.shape[1], region.shape[0]), np.zeros(region.shape[:2], np.uint8)
            points = np.array([[r.random(), r.random()] for _ in range(r.randint(5, 14))], np.float32) * size
            fill_polygon(mask, cv2.convexHull(points.astype(np.float32))[:, 0].astype(float), (255, 255, 255))
            blend_masked(region, self.textures.sample_crop("photos", size, 0.15), mask)

    def shade_surfaces(self, radiance: np.ndarray) -> None:
        """Add relief and sheen to H×W×3 float32 `radiance` in place, so that flat shading is no cue for a bezel."""
        r, size = self.random, self.camera.size
        if r.random() < 0.5:  # bevels and contact shadows: one side of every edge is lit, and the other is shaded
            luma = cv2.cvtColor(self.albedo, cv2.COLOR_RGB2GRAY).astype(np.float32)
            edges = cv2.sqrt(cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, np.ones((2, 2))) / np.float32(255))
            edges = cv2.blur(edges, (r.choice([1, 2, 4]),) * 2)
            relief = edges - np.roll(edges, (r.randint(-4, 4), r.randint(-4, 4)), (0, 1))
            radiance *= cv2.merge([cv2.exp(relief * np.float32(r.uniform(0.5, 3)))] * 3)
        if r.random() < 0.5:
            detail = r.choice([8, 32, 160])
            sheen = to_linear(self.textures.sample_crop("photos", (detail, detail), 0.15))
            sheen = cv2.resize(sheen / (sheen.mean((0, 1)) + np.float32(0.1)), size)
            radiance *= np.float32(0.8) + np.float32(r.uniform(0.05, 0.35)) * sheen
            radiance += np.float32(r.uniform(0, 0.08) * np.mean(cv2.mean(radiance)[:3])) * sheen

    def draw_projection_walls(self, centers: list[float]) -> list[Float64Array]:
        """Draw what a lecture hall projects onto, and return the corners of a projection at each x of `centers`."""
        r, textures, height = self.random, self.textures, self.screen_height
        spare_width = r.choice([0, r.uniform(-0.03, 0.06), r.uniform(0, 0.2), r.uniform(0, 1.2)])
        spare_height = r.choice([0, r.uniform(-0.03, 0.06), r.uniform(0, 0.15), r.uniform(0, 0.4)])
        cloth_width, cloth_height = 1 + spare_width, height + spare_height
        x, y = spare_width * r.uniform(-0.5, 0.5), -cloth_height / 2 + spare_height * r.uniform(-0.5, 0.5)
        for center in centers:
            if r.random() < 0.6:
                self._draw_board(center, y + cloth_height + r.uniform(-0.02, 0.22))
        rim, rim_color = r.choice([0, 0, 0.008, 0.02, 0.04]), textures.sample_color(10, 60)
        cloth, has_roller = textures.sample_color(150, 250, 0.04), r.random() < 0.3
        if r.random() < 0.25:  # a bare wall
            self._fill_rectangle(
                cloth, centers[-1] / 2, y - r.uniform(0.03, 1), 2.4 * r.uniform(1, 3), cloth_height + 1.03
            )
            self._draw_board(centers[-1] / 2, y + cloth_height + r.uniform(-0.08, 0.22))
        else:
            for center in centers if rim else []:
                self._fill_rectangle(rim_color, center + x, y - rim, cloth_width + 2 * rim, cloth_height + 2 * rim)
            for center in centers:
                self.distractors.append(self._fill_rectangle(cloth, center + x, y, cloth_width, cloth_height))
                if has_roller:
                    self._fill_rectangle(
                        textures.sample_color(tint=0), center + x, y - rim - 0.04, cloth_width + 0.1, 0.04
                    )
        if spare_width > 0.4:  # the part of a wide cloth that stays unlit
            self.distractors.append(self.camera.project_rectangle(x + np.sign(x) / 2, y, spare_width, cloth_height))
        if len(centers) > 1:
            both = self.camera.project_rectangle(centers[1] / 2, -height / 2, 1 + abs(centers[1]), height)
            self.distractors += [both] * 3
        keystone = r.choice([0, 0.003, 0.01]) * self.camera.zoom
        return [
            self.camera.project_rectangle(center, -height / 2 + r.gauss(0, 0.012), 1, height * r.gauss(1, 0.015))
            + [[r.gauss(0, keystone), r.gauss(0, keystone)] for _ in range(4)]
            for center in centers
        ]

    def draw_devices(self, is_phone: bool) -> list[Float64Array]:
        """Draw one or two laptops, monitors, phones or bare display modules, and return their screens' corners."""
        r, textures, height = self.random, self.textures, self.screen_height
        kind = "phone" if is_phone else r.choices(["laptop", "monitor", "module"], [5, 4, 1.5])[0]
        bezel = 0.007 * 18 ** r.random() if r.random() < 0.95 else 0
        above, below = (bezel * r.choice([1, 1, r.uniform(1, 2.5)]) for _ in range(2))
        if is_phone:
            above, below = (margin + chin for margin, chin in zip((above, below), self._sample_chins(), strict=True))
        below += r.choice([0, r.uniform(0, 0.07)])
        is_black = r.random() < 0.78
        color = textures.sample_color(5, r.choice([20, 45, 80])) if is_black else textures.sample_color(90, 250)
        case = r.choice([color, textures.sample_color(10, 240, 0.05), textures.sample_color()])
        centers = [0.0, (1 + 2 * bezel + r.uniform(0.01, 0.3)) * r.choice([-1, 1])][: 1 + (r.random() < 0.1)]
        for x in centers:
            top, foot, width = -height / 2 - above, height / 2 + below, 1 + 2 * bezel
            if kind == "laptop":
                self._draw_laptop_base(x, top, foot, width, case)
            elif kind == "module":
                extra = r.uniform(0.05, 0.7)
                self._paste_texture(
                    textures.make_circuit_board(), x, top - extra / 2, width + extra, foot - top + 2 * extra
                )
            elif kind == "monitor" and r.random() < 0.7:
                self._fill_rectangle(case, x, foot, r.uniform(0.08, 0.3), stand := r.uniform(0.05, 0.25))
                self._fill_rectangle(case, x, foot + stand, r.uniform(0.3, 0.6), 0.25, 1.2)
            rounding = self.camera.zoom * r.choice([0, 0.005, 0.02, 0.08 if is_phone else 0.01])
            rim = r.choice([0, r.uniform(0.003, 0.015), r.uniform(0.005, 0.06)])
            body = self.camera.project_rectangle(x, top - rim, width + 2 * rim, foot - top + 2 * rim)
            fill_polygon(self.albedo, body, case, rounding)
            front = self.camera.project_rectangle(x, top, width, foot - top)
            fill_polygon(self.albedo, front, color, rounding * r.choice([0, 0.8]))
            self.distractors.append(front)
            self._draw_bezel_details(x, above, below)
            matte = r.choice([0, r.uniform(0, 0.012), r.uniform(0, 0.04)])  # the panel's own black border
            panel = self._fill_rectangle(
                textures.sample_color(4, 30, 0.1), x, -height / 2 - matte, 1 + 2 * matte, height + 2 * matte
            )
            self.glass.append(front if is_phone or r.random() < 0.3 else panel)
        return [self.camera.project_rectangle(x, -height / 2, 1, height) for x in centers]

    def _sample_chins(self) -> tuple[float, float]:
        chin = self.random.choice([0, self.random.uniform(0.05, 0.24)])
        return chin, chin * self.random.uniform(0.8, 1.3)

    def _draw_laptop_base(self, x: float, top: float, foot: float, width: float, color: Color) -> None:
        r = self.random
        depth, pitch, hinge = r.uniform(0.45, 0.8), r.uniform(0.1, 1.35), r.uniform(0, 0.05)
        self._fill_rectangle(color, x, foot, width + 0.04, depth + hinge + 0.02, pitch)
        base = self._paste_texture(self.textures.make_keyboard(), x, foot + hinge, width, depth, pitch)
        lid = self.camera.project_rectangle(x, top, width, foot - top)
        self.distractors += [base, np.vstack([lid[:2], base[2:]])]

    def _draw_bezel_details(self, x: float, above: float, below: float) -> None:
        """Draw a brand name, buttons, stickers and a webcam."""
        r, textures, bottom = self.random, self.textures, self.screen_height / 2
        if r.random() < 0.6:
            corner = self.camera.project_rectangle(x + r.choice([-0.05, -0.48, 0.38]), bottom + 0.7 * below, 0, 0)[0]
            name = "".join(chr(r.randint(65, 90)) for _ in range(r.randint(2, 8)))
            scale, origin = min(0.4 * below, 0.022) * self.camera.zoom / 22, corner.astype(int).tolist()
            cv2.putText(self.albedo, name, origin, 0, max(scale, 0.1), textures.sample_color(90), 1, cv2.LINE_AA)
        for _ in range(r.choice([0, 0, 1, 4])):
            self._fill_rectangle(
                textures.sample_color(), x + r.uniform(-0.5, 0.5), bottom + 0.4 * below, 0.03, 0.3 * below
            )
        if r.random() < 0.4:
            self._fill_rectangle(
                textures.sample_color(0, 120), x, -bottom - 0.6 * above, r.choice([0.012, 0.12]), 0.15 * above
            )

    def _draw_board(self, center: float, top: float) -> None:
        """Draw a board right below a projection. The two together are no screen."""
        r, textures, height = self.random, self.textures, self.screen_height
        x, width = r.choice([(r.gauss(0, 0.05), r.gauss(1, 0.1)), (r.uniform(-1, 1), r.uniform(0.8, 2.5))])
        depth, rim = r.uniform(0.2, 0.6), r.choice([0, 0.01, 0.025])
        self._fill_rectangle(textures.sample_color(), center + x, top, width + 2 * rim, depth + 2 * rim)
        self.distractors.append(self._paste_texture(textures.make_board(), center + x, top + rim, width, depth))
        self.distractors.append(self.camera.project_rectangle(center, -height / 2, 1, height / 2 + top + depth))

    def _fill_rectangle(self, color: Color, *rectangle: float) -> Float64Array:
        quad = self.camera.project_rectangle(*rectangle)
        fill_polygon(self.albedo, quad, color)
        return quad

    def _paste_texture(self, texture: np.ndarray, *rectangle: float) -> Float64Array:
        quad = self.camera.project_rectangle(*rectangle)
        paste_texture(self.albedo, texture, quad)
        return quad
